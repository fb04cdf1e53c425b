//===- Call.h - The state of one call ---------------------------*- C++ -*-===//
//
// Generated code knows one layout for each tensor, and assumes that what it
// writes overlaps nothing else. A call checks the caller's values, and *stages*
// those that do not fit: the code works on a copy.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_CALL_H
#define THUNDERC_RUNTIME_CALL_H

#include "Memory.h"
#include "thunderc/Runtime/Program.h"
#include "thunderc/Runtime/Values.h"

extern "C" [[gnu::visibility(
    "hidden")]] const thunderc::runtime::Program thunderc_rt_program;

namespace thunderc::runtime {

inline constexpr const Program &program = thunderc_rt_program;

/// The flags with which a tensor's memory does not hold its very values.
constexpr uint32_t signFlags = THUNDERC_NEGATED | THUNDERC_CONJUGATED;

/// What a call knows about one slot.
struct Binding {
  /// The caller's tensor. Null for a number, and for a view that needs no
  /// memory of its own.
  const thunderc_value *value;
  /// The addresses that its elements lie between.
  uintptr_t begin, end;
  bool hasOtherStrides;
  /// Whether a write to some argument could change this argument.
  bool isShared;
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

class Call {
public:
  explicit Call(thunderc_context *context) : context(context) {}

  /// Checks everything but the results' values. With `needsData` false, tensors
  /// may have none.
  thunderc_status check(std::span<const thunderc_value> arguments,
                        std::span<thunderc_value> results, bool needsData);
  /// Follows a successful `check`.
  thunderc_status run();

  [[gnu::format(printf, 3, 4), gnu::cold]] thunderc_status
  fail(thunderc_status status, const char *format, ...) const;
  /// Makes a write to the argument in `slot` visible through all the others.
  void sync(size_t slot);
  /// What the caller asked for, or 0.
  int requestedThreads() const { return context ? context->threads : 0; }

  /// How many threads this call uses; 0 until that is first needed.
  int threads = 0;

private:
  thunderc_status checkContext() const;

  // Arguments.cpp
  thunderc_status bind(const thunderc_value &given,
                       const thunderc_value &expected);
  thunderc_status bindItems(const thunderc_value &given,
                            const thunderc_value &expected);
  thunderc_status bindTensor(const thunderc_value &given, size_t slot);

  // Results.cpp
  thunderc_status bindResult(size_t slot);
  thunderc_status allocateResult(size_t slot);
  void deliverResults();
  void discardResults();

  // Call.cpp
  thunderc_status execute();
  bool markSharedArguments();
  thunderc_status placeSlots();
  void refreshSharedArguments();
  void flipSigns(size_t slot);
  void copyIn(size_t slot);
  void copyOut(size_t slot);

  /// A slot's elements where generated code sees them.
  thunderc_tensor inner(size_t slot) const;
  thunderc_tensor staged(size_t slot) const;
  const thunderc_tensor &outer(size_t slot) const {
    return bindings[slot].value->as.tensor;
  }
  thunderc_value &resultOf(size_t slot) const {
    return results[slot - program.numArgumentSlots];
  }

  thunderc_context *context;
  std::span<thunderc_value> results;
  bool needsData = true;

  /// The two arrays with an item for each slot. Long ones are in `tables`.
  static constexpr size_t inlineSlots = 32;
  Binding inlineBindings[inlineSlots];
  void *inlinePointers[inlineSlots];
  Binding *bindings = inlineBindings;
  void **pointers = inlinePointers;

  Scratch tables{Scratch::Tables}, staging{Scratch::Staging},
      workspace{Scratch::Workspace};
};

/// Fails if this CPU lacks a feature that the program was compiled for.
thunderc_status checkCpu(const Call &call);

/// Frees what the library allocated for `result`, if anything.
void release(thunderc_value &result);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALL_H
