//===- Arguments.cpp - Checking values against the signature --------------===//

#include "Calling/Arguments.h"
#include "thunderc/Runtime/Numbers.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>
#include <bit>
#include <cinttypes>

using namespace thunderc;
using namespace thunderc::runtime;

static const Parameter &parameterOf(const thunderc_value &expected) {
  return *static_cast<const Parameter *>(expected.user);
}

static bool isSequence(int32_t kind) {
  return kind == THUNDERC_TUPLE || kind == THUNDERC_LIST;
}

/// By their bits, since the sign of a zero can change a result.
static bool isSameReal(double a, double b) {
  return std::bit_cast<int64_t>(a) == std::bit_cast<int64_t>(b) ||
         (__builtin_isnan(a) && __builtin_isnan(b));
}

/// `b` is the signature's.
static bool isSameConstant(const thunderc_value &a, const thunderc_value &b) {
  if (a.kind != b.kind)
    return false;
  switch (a.kind) {
  case THUNDERC_NONE:
    return true;
  case THUNDERC_STRING:
    return a.as.string.size == b.as.string.size &&
           (a.as.string.size == 0 ||
            (a.as.string.data && memcmp(a.as.string.data, b.as.string.data,
                                        a.as.string.size) == 0));
  case THUNDERC_FLOAT:
    return isSameReal(a.as.real, b.as.real);
  case THUNDERC_COMPLEX:
    return isSameReal(a.as.parts[0], b.as.parts[0]) &&
           isSameReal(a.as.parts[1], b.as.parts[1]);
  case THUNDERC_SLICE:
    return a.as.collection.items &&
           std::ranges::equal(itemsOf(a), itemsOf(b), isSameConstant);
  default:
    return a.as.integer == b.as.integer &&
           (a.as.integer >= 0 || !((a.flags ^ b.flags) & THUNDERC_UNSIGNED));
  }
}

static thunderc_status bindItems(Frame &frame, const thunderc_value &given,
                                 const thunderc_value &expected) {
  const char *label = parameterOf(expected).label;
  std::span items = itemsOf(expected);
  if (!given.as.collection.items && given.as.collection.count)
    return frame.fail(THUNDERC_INVALID_ARGUMENT, "%s: items is null", label);
  size_t count = given.as.collection.count;
  bool isOpen = expected.flags & THUNDERC_OPEN;
  if (isOpen ? given.kind != THUNDERC_DICT && count < items.size()
             : count != items.size())
    return frame.fail(frame.mismatch, "%s: length is %zu, expected %s%zu",
                      label, count, isOpen ? "at least " : "", items.size());
  for (size_t index = 0; index < items.size(); ++index) {
    if (items[index].kind == THUNDERC_OTHER)
      continue;
    const thunderc_value *item = matchingItem(given, expected, index);
    if (!item && expected.kind != THUNDERC_DICT)
      return frame.fail(frame.mismatch, "%s: key %zu is missing", label, index);
    if (!item)
      return frame.fail(frame.mismatch, "%s: key '%s' is missing", label,
                        items[index].name);
    if (bindArgument(frame, *item, items[index]))
      return frame.status;
  }
  return THUNDERC_OK;
}

thunderc_status runtime::bindArgument(Frame &frame, const thunderc_value &given,
                                      const thunderc_value &expected) {
  if (expected.kind == THUNDERC_OTHER)
    return THUNDERC_OK;
  auto [label, slot] = parameterOf(expected);
  if (expected.flags & THUNDERC_CONSTANT) {
    auto describe = given.kind == expected.kind ? describeConstant
                                                : describeKindAndConstant;
    return isSameConstant(given, expected)
               ? THUNDERC_OK
               : frame.fail(THUNDERC_GUARD_FAILED,
                            "%s: value is %s, expected %s", label,
                            describe(given).get(), describe(expected).get());
  }
  bool isCompatible =
      isSequence(expected.kind) &&
      (isSequence(given.kind) ||
       (given.kind == THUNDERC_DICT && expected.flags & THUNDERC_OPEN));
  if (given.kind != expected.kind && !isCompatible)
    return frame.fail(frame.mismatch, "%s: value is %s, expected %s", label,
                      describeKind(given).get(), describeKind(expected).get());

  if (expected.flags & THUNDERC_CHECKS_GRAD &&
      (given.flags ^ expected.flags) & THUNDERC_REQUIRES_GRAD)
    return frame.fail(frame.mismatch, "%s: requires_grad is %s", label,
                      given.flags & THUNDERC_REQUIRES_GRAD
                          ? "True, expected False"
                          : "False, expected True");
  if (expected.kind == THUNDERC_TENSOR)
    return bindTensor(frame, given, slot);
  if (isCollection(expected))
    return bindItems(frame, given, expected);
  thunderc_dtype dtype = frame.slots[slot].layout.dtype;
  if (!storeNumber(frame.bindings[slot].number, dtype, given))
    return frame.fail(THUNDERC_INVALID_ARGUMENT, "%s: %s does not fit in %s",
                      label, describeConstant(given).get(),
                      dtypeName(dtype).data());
  return THUNDERC_OK;
}

/// Whether `tensor` has one address for elements that `layout` keeps apart.
static bool isBroadcast(const thunderc_tensor &tensor,
                        const thunderc_tensor &layout) {
  for (int dim = 0; dim < tensor.ndim; ++dim)
    if (tensor.shape[dim] > 1 && strideOf(tensor, dim) == 0 &&
        layout.strides[dim] != 0)
      return true;
  return false;
}

thunderc_status runtime::locate(Frame &frame, thunderc_device device,
                                const char *label) {
  if (CpuDevice::reaches(device))
    return THUNDERC_OK;
  if (!Device::reaches(device))
    return frame.fail(frame.mismatch, "%s: device is %s, expected %s", label,
                      describeDevice(device).get(), Device::accepted);
  if (!frame.locatedBy) {
    frame.location = device;
    frame.locatedBy = label;
  }
  if (device.id != frame.location.id)
    return frame.fail(frame.mismatch,
                      "%s: device is cuda:%d, but %s is on cuda:%d", label,
                      device.id, frame.locatedBy, frame.location.id);
  return THUNDERC_OK;
}

/// Whether the dimensions that `joined` names can be viewed as one.
static bool canJoin(const thunderc_tensor &tensor, uint64_t joined) {
  for (int dim = 0, outer = -1; dim < tensor.ndim; ++dim) {
    if (tensor.shape[dim] != 1) {
      if (outer >= 0 &&
          strideOf(tensor, outer) != tensor.shape[dim] * strideOf(tensor, dim))
        return false;
      outer = dim;
    }
    if (!(joined >> dim & 1))
      outer = -1;
  }
  return true;
}

static thunderc_status meetLayoutNeed(Frame &frame, size_t slot) {
  const Slot &expected = frame.slots[slot];
  const thunderc_tensor &tensor = frame.outer(slot);
  Binding &binding = frame.bindings[slot];
  auto [strides, startsStorage, joined] = expected.need;
  if (startsStorage && tensor.byte_offset != 0)
    return frame.fail(THUNDERC_INVALID_ARGUMENT,
                      "%s: it starts %" PRIu64
                      " bytes into its storage, but the "
                      "program counts from the storage's start; pass a clone",
                      expected.label, tensor.byte_offset);
  bool differs = binding.hasOtherStrides;
  for (int dim = 0; strides == LayoutNeed::Identical && dim < tensor.ndim;
       ++dim)
    differs |= strideOf(tensor, dim) != expected.layout.strides[dim];
  if (differs && strides >= LayoutNeed::Same)
    return frame.fail(THUNDERC_INVALID_ARGUMENT,
                      "%s: strides are %s, expected %s, on which the program's "
                      "results depend",
                      expected.label, describeStrides(tensor).get(),
                      describeStrides(expected.layout).get());
  binding.isDetached =
      differs && (strides == LayoutNeed::Copied || !canJoin(tensor, joined));
  // Writes go to a copy, so it counts as overlapping nothing.
  if (binding.isDetached)
    binding.begin = binding.end = 0;
  return THUNDERC_OK;
}

thunderc_status runtime::bindTensor(Frame &frame, const thunderc_value &given,
                                    size_t slot) {
  constexpr thunderc_status invalid = THUNDERC_INVALID_ARGUMENT;
  const Slot &expected = frame.slots[slot];
  const char *label = expected.label;
  const thunderc_tensor &tensor = given.as.tensor, &layout = expected.layout;

  if (locate(frame, tensor.device, label))
    return frame.status;
  if (tensor.dtype != layout.dtype)
    return frame.fail(frame.mismatch, "%s: dtype is %s, expected %s", label,
                      dtypeName(tensor.dtype).data(),
                      dtypeName(layout.dtype).data());
  if (tensor.ndim != layout.ndim)
    return frame.fail(frame.mismatch, "%s: rank is %d, expected %d", label,
                      tensor.ndim, layout.ndim);
  if (!tensor.shape && tensor.ndim)
    return frame.fail(invalid, "%s: shape is null", label);
  for (int dim = 0; dim < tensor.ndim; ++dim)
    if (layout.shape[dim] >= 0 && tensor.shape[dim] != layout.shape[dim]) {
      Text formula;
      if (int64_t size = frame.entry.slots[slot].layout.shape[dim]; size < 0)
        formula.append(", which is %s",
                       frame.entry.signature.sizes[-1 - size].text);
      return frame.fail(
          frame.mismatch,
          "%s: dimension %d is %" PRId64 ", expected %" PRId64 "%s", label, dim,
          tensor.shape[dim], layout.shape[dim], formula.get());
    }

  // A symbolic layout has no bytes yet. This is called again once it has.
  Binding &binding = frame.bindings[slot];
  binding.value = &given;
  if (expected.bytes == 0 || !frame.needsData)
    return THUNDERC_OK;
  if (!tensor.data)
    return frame.fail(invalid, "%s: data is null", label);
  bool isWritten = expected.written || slot >= frame.entry.numArgumentSlots;
  if (isWritten && given.flags & THUNDERC_READ_ONLY)
    return frame.fail(invalid, "%s: is read-only, but the program writes to it",
                      label);

  if (given.flags & THUNDERC_NEGATED && !isInexact(layout.dtype))
    return frame.fail(
        invalid,
        "%s: only floating-point and complex tensors may be lazily negated",
        label);

  binding.begin = reinterpret_cast<uintptr_t>(firstElement(tensor));
  binding.end = binding.begin + expected.bytes;
  binding.hasOtherStrides = !haveSameStrides(tensor, layout);
  binding.isStaged = binding.hasOtherStrides || given.flags & signFlags ||
                     !Device::reaches(tensor.device) ||
                     (binding.begin & (expected.alignment - 1)) != 0;
  if (binding.hasOtherStrides &&
      !findExtent(tensor, binding.begin, binding.end))
    return frame.fail(invalid, "%s: strides %s leave the address space", label,
                      describeStrides(tensor).get());
  if (slot < frame.entry.numArgumentSlots && meetLayoutNeed(frame, slot))
    return frame.status;
  if (binding.hasOtherStrides && isWritten && !binding.isDetached &&
      isBroadcast(tensor, layout))
    return frame.fail(
        invalid,
        "%s: the program writes to it, but with strides %s more than "
        "one element refers to a single memory location",
        label, describeStrides(tensor).get());
  return THUNDERC_OK;
}
