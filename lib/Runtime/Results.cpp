//===- Results.cpp - Where results go -------------------------------------===//

#include "Call.h"
#include "Cuda/Session.h"
#include "thunderc/Runtime/Numbers.h"
#include "thunderc/Runtime/Strided.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>
#include <cstdlib>

using namespace thunderc;
using namespace thunderc::runtime;

static const thunderc_value &expectedResult(size_t slot) {
  return program.signature.results[slot - program.numArgumentSlots];
}

/// Leaves the fields that are the caller's.
static void reset(thunderc_value &result, int32_t kind) {
  result = {.kind = kind, .name = result.name, .user = result.user};
}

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
  else if (isCuda && isOnGpu(tensor))
    cuda::release(tensor);
  else
    free(tensor.data);
  reset(result, THUNDERC_NONE);
}

/// Makes `result` a true alias of `base`, if some strides can do that.
static bool makeView(thunderc_value &result, const Slot &slot,
                     const Binding &base, const Slot *slots) {
  if (!base.value || base.value->flags & signFlags || base.isDetached ||
      (base.hasOtherStrides && slot.need.strides == LayoutNeed::Copied))
    return false;
  const thunderc_tensor &actual = base.value->as.tensor;
  thunderc_tensor view = slot.layout;
  auto offset = static_cast<int64_t>(view.byte_offset);
  uint32_t flags = THUNDERC_VIEW | (base.value->flags & THUNDERC_READ_ONLY);
  if (base.hasOtherStrides && slot.bytes == 0) {
    offset = 0;
  } else if (base.hasOtherStrides) {
    auto *strides =
        static_cast<int64_t *>(allocate(view.ndim * sizeof(int64_t)));
    if (!strides ||
        !restride(view, slots[slot.viewOf].layout, actual, strides, offset)) {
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
thunderc_status Call::ownShape(thunderc_value &result, size_t slot) {
  thunderc_tensor &tensor = result.as.tensor;
  if (!slots[slot].isSymbolic)
    return THUNDERC_OK;
  size_t bytes = tensor.ndim * sizeof(int64_t);
  auto *shape = static_cast<int64_t *>(allocate(2 * bytes));
  if (!shape)
    return fail(THUNDERC_OUT_OF_MEMORY, "out of memory");
  tensor.shape = static_cast<int64_t *>(memcpy(shape, tensor.shape, bytes));
  if (tensor.strides == slots[slot].layout.strides)
    tensor.strides = static_cast<int64_t *>(
        memcpy(shape + tensor.ndim, tensor.strides, bytes));
  result.flags |= THUNDERC_OWNS_SHAPE;
  return THUNDERC_OK;
}

thunderc_status Call::describeResults() {
  for (size_t slot = program.numArgumentSlots; slot < program.numSlots;
       ++slot) {
    const thunderc_value &expected = expectedResult(slot);
    thunderc_value &result = resultOf(slot);
    result = {.kind = expected.kind, .as = expected.as, .user = result.user};
    if (expected.kind != THUNDERC_TENSOR)
      continue;
    result.as.tensor = slots[slot].layout;
    result.as.tensor.byte_offset = 0;
    result.as.tensor.device = location;
    if (!slots[slot].isLate && ownShape(result, slot))
      break;
  }
  return status;
}

thunderc_status Call::allocateResult(size_t slot) {
  const Slot &expected = slots[slot];
  void *data =
      isOnGpu() ? session->allocate(expected.bytes) : allocate(expected.bytes);
  if (!data)
    return fail(THUNDERC_OUT_OF_MEMORY, "%s: cannot allocate %zu bytes",
                expected.label, static_cast<size_t>(expected.bytes));
  thunderc_value &result = resultOf(slot);
  reset(result, THUNDERC_TENSOR);
  result.flags = THUNDERC_OWNED;
  result.as.tensor = expected.layout;
  result.as.tensor.data = data;
  result.as.tensor.byte_offset = 0;
  result.as.tensor.device = location;
  bindings[slot].value = &result;
  bindings[slot].isStaged = isCuda && !isOnGpu() && expected.bytes;
  return ownShape(result, slot);
}

/// The caller's results say which GPU to use if its arguments do not.
thunderc_status Call::locateResults() {
  for (size_t slot = program.numArgumentSlots; slot < program.numSlots; ++slot)
    if (const thunderc_value &result = resultOf(slot);
        expectedResult(slot).kind == THUNDERC_TENSOR &&
        result.kind == THUNDERC_TENSOR && !(result.flags & THUNDERC_VIEW) &&
        locate(result.as.tensor, slots[slot].label))
      return status;
  return THUNDERC_OK;
}

thunderc_status Call::bindResult(size_t slot) {
  const Slot &expected = slots[slot];
  thunderc_value &result = resultOf(slot);
  Binding &binding = bindings[slot];
  if (expectedResult(slot).kind != THUNDERC_TENSOR)
    return THUNDERC_OK;

  if (expected.isSymbolic && result.kind == THUNDERC_TENSOR &&
      (result.flags & THUNDERC_VIEW ||
       (result.flags & THUNDERC_OWNED &&
        (!std::ranges::equal(shapeOf(result.as.tensor),
                             shapeOf(expected.layout)) ||
         !haveSameStrides(result.as.tensor, expected.layout))))) {
    outgrown[slot - program.numArgumentSlots] = result;
    reset(result, THUNDERC_NONE);
  }
  // A view that an earlier call left is of that call's arguments.
  if (result.kind == THUNDERC_TENSOR && result.flags & THUNDERC_VIEW) {
    release(result);
    reset(result, THUNDERC_NONE);
  }
  if (result.kind == THUNDERC_NONE) {
    binding.isNew = true;
    if (expected.isView() &&
        makeView(result, expected, bindings[expected.viewOf], slots))
      return ownShape(result, slot);
    return allocateResult(slot);
  }

  if (result.kind != THUNDERC_TENSOR)
    return fail(THUNDERC_INVALID_ARGUMENT,
                "%s: value is %s, expected a tensor or None", expected.label,
                describeKind(result).get());
  return bindTensor(result, slot);
}

void Call::deliverResults() {
  // Everything is read before a staged result can overwrite it.
  bool anyStaged = false;
  for (size_t slot = program.numArgumentSlots; slot < program.numSlots;
       ++slot) {
    const Slot &expected = slots[slot];
    const Binding &binding = bindings[slot];
    anyStaged |= binding.isStaged;
    if (int32_t kind = expectedResult(slot).kind; kind != THUNDERC_TENSOR) {
      reset(resultOf(slot), kind);
      if (isCuda)
        copy(number(slot), inner(slot));
      loadNumber(resultOf(slot), isCuda ? binding.number : pointers[slot],
                 expected.layout.dtype);
    } else if ((expected.isView() || expected.isLate) && binding.value &&
               expected.bytes) {
      copy(binding.isStaged ? staged(slot) : outer(slot), inner(slot));
    }
  }
  if (!anyStaged)
    return;
  for (size_t slot = program.numArgumentSlots; slot < program.numSlots; ++slot)
    if (bindings[slot].isStaged)
      copyOut(slot);
}

void Call::discardResults() {
  for (size_t slot = program.numArgumentSlots; slot < program.numSlots;
       ++slot) {
    if (!bindings[slot].isNew)
      continue;
    release(resultOf(slot));
    reset(resultOf(slot), THUNDERC_NONE);
  }
}
