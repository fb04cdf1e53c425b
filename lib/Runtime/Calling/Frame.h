//===- Frame.h - The caller's values, slot by slot --------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CALLING_FRAME_H
#define THUNDERC_RUNTIME_CALLING_FRAME_H

#include "Device/Device.h"

namespace thunderc::runtime {

/// With one of these, a tensor's values are the negations or conjugates of what
/// its memory holds.
constexpr uint32_t signFlags = THUNDERC_NEGATED | THUNDERC_CONJUGATED;

/// What a call knows about one slot.
struct Binding {
  /// The caller's tensor. Null for a number, and for a view that needs no
  /// memory of its own.
  const thunderc_value *value;
  /// The addresses that its elements lie between.
  uintptr_t begin, end;
  bool hasOtherStrides;
  /// Whether the program's writes go to a copy, as they would in eager.
  bool isDetached;
  /// Whether a write to some argument could change this argument.
  bool isShared;
  /// Whether its memory overlaps another argument's.
  bool hasAliases;
  /// Whether generated code works on a copy.
  bool isStaged;
  /// Whether this call allocated the result.
  bool isNew;
  /// Where a staged slot lies in the staging memory.
  int64_t stagingOffset;
  /// The memory of a number.
  alignas(16) char number[16];

  bool overlaps(const Binding &other) const {
    return begin < other.end && other.begin < end;
  }
};

/// What a call of an entry knows about its arguments and results.
struct Frame : Call {
  Frame(const Library &library, const Entry &entry, thunderc_context *context)
      : Call(library, context), entry(entry) {
    workspaceBytes = entry.signature.workspace_size;
  }

  /// The caller's tensor.
  const thunderc_tensor &outer(size_t slot) const {
    return bindings[slot].value->as.tensor;
  }
  /// A slot's elements where generated code sees them, or at `data`.
  thunderc_tensor inner(size_t slot) const { return at(slot, pointers[slot]); }
  thunderc_tensor at(size_t slot, void *data) const {
    thunderc_tensor tensor = slots[slot].layout;
    tensor.data = data;
    tensor.byte_offset = 0;
    return tensor;
  }
  /// A number's memory on the host.
  thunderc_tensor number(size_t slot) const {
    thunderc_tensor tensor = at(slot, bindings[slot].number);
    tensor.device = host;
    return tensor;
  }
  void *addressOfView(const Slot &view) const {
    return static_cast<char *>(pointers[view.viewOf]) + view.layout.byte_offset;
  }
  thunderc_value &resultOf(size_t slot) const {
    return results[slot - entry.numArgumentSlots];
  }
  const thunderc_value &expectedResult(size_t slot) const {
    return entry.signature.results[slot - entry.numArgumentSlots];
  }

  const Entry &entry;
  /// The entry's slots, or with symbolic sizes a copy with this call's layouts.
  const Slot *slots = entry.slots;
  /// Each has an item for each slot. Generated code gets the pointers.
  Binding *bindings = nullptr;
  void **pointers = nullptr;
  std::span<thunderc_value> results;
  /// With symbolic sizes: what an earlier call left in each result that this
  /// one cannot reuse. An argument may lie in it, so it is freed at the end.
  thunderc_value *replaced = nullptr;
  /// False in `plan`, whose tensors need no data.
  bool needsData = true;
  /// The status for a value that is well formed, but not what was expected.
  thunderc_status mismatch = THUNDERC_INVALID_ARGUMENT;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALLING_FRAME_H
