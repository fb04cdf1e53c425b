//===- Results.cpp - Where results go -------------------------------------===//

#include "Calling/Results.h"
#include "Calling/Arguments.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>

using namespace thunderc;
using namespace thunderc::runtime;

void runtime::release(thunderc_value &result) {
  if (result.kind != THUNDERC_TENSOR ||
      !(result.flags & (THUNDERC_OWNED | THUNDERC_OWNS_SHAPE)))
    return;
  thunderc_tensor &tensor = result.as.tensor;
  if (result.flags & THUNDERC_OWNS_SHAPE)
    free(const_cast<int64_t *>(tensor.shape));
  if (!(result.flags & THUNDERC_OWNED))
    return reset(result, THUNDERC_NONE);
  // All that a view can own is its strides.
  if (result.flags & THUNDERC_VIEW)
    free(const_cast<int64_t *>(tensor.strides));
  else if (Device::reaches(tensor.device))
    Device::release(tensor.data, tensor.device);
  else
    free(tensor.data);
  reset(result, THUNDERC_NONE);
}

/// Leaves None, even for a view that owns nothing.
static void clear(thunderc_value &result) {
  release(result);
  reset(result, THUNDERC_NONE);
}

/// Makes `result` an alias of the caller's tensor for `slot.viewOf`. Returns
/// false if it has to be a copy instead, or if the call has failed.
static bool makeView(thunderc_value &result, const Slot &slot, Frame &frame) {
  const Binding &base = frame.bindings[slot.viewOf];
  // A view of state would change with the next call, and could outlive it.
  if (frame.slots[slot.viewOf].isState() || !base.value ||
      base.value->flags & signFlags || base.isDetached ||
      (base.hasOtherStrides && slot.need.strides == LayoutNeed::Copied))
    return false;
  const thunderc_tensor &actual = base.value->as.tensor;
  thunderc_tensor view = slot.layout;
  auto offset = static_cast<int64_t>(view.byte_offset);
  uint32_t flags = THUNDERC_VIEW | (base.value->flags & THUNDERC_READ_ONLY);
  if (base.hasOtherStrides && slot.bytes == 0) {
    offset = 0;
  } else if (base.hasOtherStrides) {
    auto *strides = static_cast<int64_t *>(
        frame.allocate(view.ndim * sizeof(int64_t), "a result's strides"));
    if (!strides || !restride(view, frame.slots[slot.viewOf].layout, actual,
                              strides, offset)) {
      free(strides);
      return false;
    }
    view.strides = strides;
    flags |= THUNDERC_OWNED;
  }
  // An offset cannot be negative, so it goes into the pointer.
  view.data = actual.data ? firstElement(actual) + offset : nullptr;
  view.byte_offset = 0;
  view.device = actual.device;
  reset(result, THUNDERC_TENSOR);
  result.flags = flags;
  result.as.tensor = view;
  result.base = base.value;
  return true;
}

/// A symbolic layout lives only as long as the call, so the result gets a copy.
static thunderc_status ownShape(Frame &frame, thunderc_value &result,
                                size_t slot) {
  thunderc_tensor &tensor = result.as.tensor;
  if (!frame.slots[slot].isSymbolic)
    return THUNDERC_OK;
  size_t bytes = tensor.ndim * sizeof(int64_t);
  auto *shape =
      static_cast<int64_t *>(frame.allocate(2 * bytes, "a result's shape"));
  if (!shape)
    return frame.status;
  tensor.shape = static_cast<int64_t *>(memcpy(shape, tensor.shape, bytes));
  if (tensor.strides == frame.slots[slot].layout.strides)
    tensor.strides = static_cast<int64_t *>(
        memcpy(shape + tensor.ndim, tensor.strides, bytes));
  result.flags |= THUNDERC_OWNS_SHAPE;
  return THUNDERC_OK;
}

thunderc_status runtime::describeResults(Frame &frame) {
  for (size_t slot = frame.entry.numArgumentSlots; slot < frame.entry.numSlots;
       ++slot) {
    const thunderc_value &expected = frame.expectedResult(slot);
    thunderc_value &result = frame.resultOf(slot);
    result = {.kind = expected.kind, .as = expected.as, .user = result.user};
    if (expected.kind != THUNDERC_TENSOR)
      continue;
    result.as.tensor = frame.at(slot, nullptr);
    result.as.tensor.device = frame.location;
    if (!frame.slots[slot].isSizedByData)
      ownShape(frame, result, slot);
  }
  if (frame.status)
    for (thunderc_value &result : frame.results)
      clear(result);
  return frame.status;
}

static thunderc_status allocateResult(Frame &frame, size_t slot) {
  const Slot &expected = frame.slots[slot];
  bool isInReach = Device::reaches(frame.location);
  void *data = isInReach ? Device::allocate(frame, expected.bytes)
                         : allocate(expected.bytes);
  if (!data)
    return frame.fail(THUNDERC_OUT_OF_MEMORY, "%s: cannot allocate %zu bytes",
                      expected.label, static_cast<size_t>(expected.bytes));
  thunderc_value &result = frame.resultOf(slot);
  reset(result, THUNDERC_TENSOR);
  result.flags = THUNDERC_OWNED;
  result.as.tensor = frame.at(slot, data);
  result.as.tensor.device = frame.location;
  frame.bindings[slot].value = &result;
  frame.bindings[slot].isStaged = !isInReach && expected.bytes;
  return ownShape(frame, result, slot);
}

thunderc_status runtime::locateResults(Frame &frame) {
  for (size_t slot = frame.entry.numArgumentSlots; slot < frame.entry.numSlots;
       ++slot)
    if (const thunderc_value &result = frame.resultOf(slot);
        frame.expectedResult(slot).kind == THUNDERC_TENSOR &&
        result.kind == THUNDERC_TENSOR && !(result.flags & THUNDERC_VIEW) &&
        locate(frame, result.as.tensor.device, frame.slots[slot].label))
      return frame.status;
  return THUNDERC_OK;
}

/// Whether an earlier call left `result`, and this one cannot write into it.
static bool isOutdated(const thunderc_value &result,
                       const thunderc_tensor &layout) {
  const thunderc_tensor &tensor = result.as.tensor;
  return result.kind == THUNDERC_TENSOR &&
         (result.flags & THUNDERC_VIEW ||
          (result.flags & THUNDERC_OWNED &&
           !(std::ranges::equal(shapeOf(tensor), shapeOf(layout)) &&
             haveSameStrides(tensor, layout))));
}

thunderc_status runtime::bindResult(Frame &frame, size_t slot) {
  const Slot &expected = frame.slots[slot];
  thunderc_value &result = frame.resultOf(slot);
  Binding &binding = frame.bindings[slot];
  if (frame.expectedResult(slot).kind != THUNDERC_TENSOR)
    return THUNDERC_OK;

  if (expected.isSymbolic && isOutdated(result, expected.layout)) {
    frame.replaced[slot - frame.entry.numArgumentSlots] = result;
    reset(result, THUNDERC_NONE);
  }
  // A view that an earlier call left points into that call's arguments.
  if (result.kind == THUNDERC_TENSOR && result.flags & THUNDERC_VIEW)
    clear(result);
  if (result.kind == THUNDERC_NONE) {
    binding.isNew = true;
    if (expected.isView() && makeView(result, expected, frame))
      return ownShape(frame, result, slot);
    return frame.status ? frame.status : allocateResult(frame, slot);
  }

  if (result.kind != THUNDERC_TENSOR)
    return frame.fail(THUNDERC_INVALID_ARGUMENT,
                      "%s: value is %s, expected a tensor or None",
                      expected.label, describeKind(result).get());
  return bindTensor(frame, result, slot);
}

void runtime::discardResults(Frame &frame) {
  for (size_t slot = frame.entry.numArgumentSlots; slot < frame.entry.numSlots;
       ++slot)
    if (frame.bindings[slot].isNew)
      clear(frame.resultOf(slot));
}
