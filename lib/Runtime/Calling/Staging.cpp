//===- Staging.cpp - Copies of tensors that do not fit the code -----------===//

#include "Calling/Staging.h"
#include "Calling/Results.h"
#include "thunderc/Runtime/Numbers.h"
#include "thunderc/Runtime/Text.h"

#include <cinttypes>

using namespace thunderc::runtime;

/// A number lies in its binding, on the host, where a GPU's kernels cannot read
/// it.
static constexpr bool stagesNumbers = !Device::reaches(host);

/// Applies the caller's `signFlags` to the staged copy, or undoes that.
void Staging::flipSigns(size_t slot) {
  if (uint32_t flags = frame.bindings[slot].value->flags & signFlags)
    Device::flipSigns(frame, staged(slot), flags);
}

void Staging::copyIn(size_t slot) {
  Device::copy(frame, staged(slot), frame.outer(slot));
  flipSigns(slot);
}

void Staging::copyOut(size_t slot) {
  flipSigns(slot);
  Device::copy(frame, frame.outer(slot), staged(slot));
  flipSigns(slot);
}

bool Staging::needsMemory(size_t slot) const {
  return frame.bindings[slot].isStaged ||
         (stagesNumbers && !frame.bindings[slot].value &&
          !frame.slots[slot].isView() && !frame.slots[slot].isSizedByData);
}

thunderc_status Staging::stageArgument(size_t slot) {
  const Slot &expected = frame.slots[slot];
  if (stagesNumbers && !frame.bindings[slot].value) {
    Device::copy(frame, staged(slot), frame.number(slot));
    return frame.status;
  }
  const thunderc_tensor &given = frame.outer(slot);
  Device::copy(frame, staged(slot), given);
  // A layout in which elements coincide cannot hold every tensor.
  if (frame.bindings[slot].hasOtherStrides &&
      mayOverlapItself(expected.layout) &&
      (expected.written || !Device::haveSameBits(frame, staged(slot), given)))
    return frame.fail(THUNDERC_INVALID_ARGUMENT,
                      "%s: strides are %s, but the program was compiled for "
                      "strides %s, with which elements share memory",
                      expected.label, describeStrides(given).get(),
                      describeStrides(expected.layout).get());
  flipSigns(slot);
  return frame.status;
}

thunderc_status Staging::placeSlots() {
  const size_t numSlots = frame.entry.numSlots;
  int64_t bytes = 0;
  bool overflow = false;
  for (size_t slot = 0; slot < numSlots; ++slot) {
    if (!needsMemory(slot))
      continue;
    frame.bindings[slot].stagingOffset = bytes;
    overflow |= __builtin_add_overflow(
        bytes, __builtin_align_up(frame.slots[slot].bytes, THUNDERC_ALIGNMENT),
        &bytes);
  }
  if (overflow || (bytes && !(memory = Device::borrow(frame, scratch, bytes))))
    return frame.fail(THUNDERC_OUT_OF_MEMORY,
                      "cannot allocate %" PRId64
                      " bytes to rearrange tensors in",
                      overflow ? INT64_MAX : bytes);

  for (size_t slot = 0; slot < numSlots; ++slot) {
    const Slot &expected = frame.slots[slot];
    Binding &binding = frame.bindings[slot];
    void *&pointer = frame.pointers[slot];
    if (expected.bytes == 0) {
      pointer = Device::nothing(frame);
    } else if (expected.isView()) {
      pointer = frame.addressOfView(expected);
    } else if (needsMemory(slot)) {
      pointer = memory + binding.stagingOffset;
      if (slot < frame.entry.numArgumentSlots && stageArgument(slot))
        return frame.status;
    } else {
      pointer =
          binding.value ? firstElement(frame.outer(slot)) : binding.number;
    }
  }
  return THUNDERC_OK;
}

void Staging::sync(size_t slot) {
  const Binding *bindings = frame.bindings;
  if (bindings[slot].isStaged)
    copyOut(slot);
  if (!bindings[slot].hasAliases)
    return;
  for (size_t other = 0; other < frame.entry.numArgumentSlots; ++other)
    if (other != slot && bindings[other].isShared &&
        bindings[other].overlaps(bindings[slot]))
      copyIn(other);
}

void Staging::writeBackArguments(bool anyShared) {
  const size_t end = frame.entry.numArgumentSlots;
  for (size_t slot = 0; slot < end; ++slot)
    if (frame.bindings[slot].isStaged && frame.slots[slot].written &&
        !frame.bindings[slot].isDetached)
      copyOut(slot);
  for (size_t slot = 0; anyShared && slot < end; ++slot)
    if (frame.bindings[slot].isShared)
      copyIn(slot);
}

void Staging::deliverResults() {
  const size_t first = frame.entry.numArgumentSlots, end = frame.entry.numSlots;
  // Everything is read before a staged result can overwrite it.
  bool anyStaged = false;
  for (size_t slot = first; slot < end; ++slot) {
    const Slot &expected = frame.slots[slot];
    const Binding &binding = frame.bindings[slot];
    anyStaged |= binding.isStaged;
    if (int32_t kind = frame.expectedResult(slot).kind;
        kind != THUNDERC_TENSOR) {
      reset(frame.resultOf(slot), kind);
      if (stagesNumbers)
        Device::copy(frame, frame.number(slot), frame.inner(slot));
      loadNumber(frame.resultOf(slot),
                 stagesNumbers ? binding.number : frame.pointers[slot],
                 expected.layout.dtype);
    } else if ((expected.isView() || expected.isSizedByData) && binding.value &&
               expected.bytes) {
      Device::copy(frame, binding.isStaged ? staged(slot) : frame.outer(slot),
                   frame.inner(slot));
    }
  }
  for (size_t slot = first; anyStaged && slot < end; ++slot)
    if (frame.bindings[slot].isStaged)
      copyOut(slot);
}
