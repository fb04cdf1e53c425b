//===- Sizes.cpp - Symbolic sizes in one call -----------------------------===//
//
// The arguments' shapes give the symbols, and formulas give every other size.
// They are interpreted here, where an overflow can be caught, so that generated
// code never works with a buffer whose size has wrapped around.
//
//===----------------------------------------------------------------------===//

#include "Calling/Sizes.h"
#include "Calling/Arguments.h"
#include "Calling/Results.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>
#include <cinttypes>

using namespace thunderc::runtime;

thunderc_status Sizes::allocateTables() {
  // The first pass adds up the tables' bytes, and the second sets the pointers.
  for (char *start = nullptr;; start = tables.data()) {
    size_t bytes = 0;
    auto take = [&]<typename T>(T *&table, size_t count) {
      table = start ? reinterpret_cast<T *>(start + bytes) : nullptr;
      bytes += count * sizeof(T);
    };
    take(symbols, program->numSymbols);
    take(blocks, program->numReservations);
    take(frame.replaced, frame.entry.signature.num_results);
    if (start)
      memset(start, 0, bytes);
    take(ownSlots, frame.entry.numSlots);
    take(formulaValues, program->numFormulas);
    take(layoutValues, program->numLayoutValues);
    if (start)
      break;
    if (!tables.borrow(bytes))
      return frame.failToAllocate(bytes, "the symbolic sizes");
  }
  std::copy_n(frame.entry.slots, frame.entry.numSlots, ownSlots);
  frame.slots = ownSlots;
  return THUNDERC_OK;
}

/// Returns whether it overflows. As in generated code, a divisor is at least 1.
static bool apply(Formula::Kind kind, int64_t a, int64_t b, int64_t &result) {
  if (kind == Formula::Add)
    return __builtin_add_overflow(a, b, &result);
  if (kind == Formula::Multiply)
    return __builtin_mul_overflow(a, b, &result);
  if (kind == Formula::Min || kind == Formula::Max) {
    result = (a < b) == (kind == Formula::Min) ? a : b;
    return false;
  }
  b = std::max<int64_t>(b, 1);
  int64_t rest = a % b, borrow = rest < 0;
  result = kind == Formula::Mod ? rest + borrow * b : a / b - borrow;
  return false;
}

thunderc_status Sizes::computeFormulas(bool bindSymbols) {
  bool overflow = false;
  int64_t *value = formulaValues;
  for (auto [kind, a, b] : std::span(program->formulas, program->numFormulas)) {
    if (kind == Formula::Constant)
      *value = a;
    else if (kind == Formula::Dimension)
      *value = bindSymbols ? frame.outer(a).shape[b] : 0;
    else if (kind == Formula::Number)
      memcpy(value, bindSymbols ? frame.bindings[a].number : "\0\0\0\0\0\0\0",
             sizeof(*value));
    else if (kind == Formula::Symbol)
      *value = symbols[a] =
          bindSymbols && b >= 0 ? formulaValues[b] : symbols[a];
    else
      overflow |= apply(kind, formulaValues[a], formulaValues[b], *value);
    ++value;
  }
  return overflow
             ? frame.fail(
                   THUNDERC_INVALID_ARGUMENT,
                   "the sizes are too large: computing with them overflows")
             : THUNDERC_OK;
}

thunderc_status Sizes::meet(std::span<const Requirement> requirements) {
  for (const Requirement &requirement : requirements) {
    if (formulaValues[requirement.margin] >= 0)
      continue;
    Text values;
    for (uint64_t left = requirement.symbols; left != 0; left &= left - 1) {
      int index = __builtin_ctzll(left);
      values.append("%s%s is %" PRId64, values.empty() ? ", but " : " and ",
                    frame.entry.signature.sizes[index].text, symbols[index]);
    }
    return frame.fail(requirement.status == THUNDERC_INVALID_ARGUMENT
                          ? frame.mismatch
                          : requirement.status,
                      "%s%s", requirement.message, values.get());
  }
  return THUNDERC_OK;
}

thunderc_status Sizes::layOut(size_t index) {
  Slot &slot = ownSlots[index];
  thunderc_tensor &layout = slot.layout;
  auto valueOf = [&](int64_t encoded) {
    return encoded >= 0 ? encoded : formulaValues[program->named[-1 - encoded]];
  };
  int64_t *shape = layoutValues, *strides = layoutValues + layout.ndim;
  layoutValues += 2 * layout.ndim;
  int64_t span = 1, elements = 1;
  bool overflow = false;
  for (int dim = 0; dim < layout.ndim; ++dim) {
    shape[dim] = valueOf(layout.shape[dim]);
    // Only a tensor with no elements can get a negative stride.
    strides[dim] = std::max<int64_t>(valueOf(layout.strides[dim]), 0);
    if (shape[dim] < 0)
      return frame.fail(THUNDERC_INVALID_ARGUMENT,
                        "%s: the size of dimension %d would be %" PRId64,
                        slot.label, dim, shape[dim]);
    int64_t reach = 0;
    overflow |= __builtin_mul_overflow(shape[dim] - 1, strides[dim], &reach) ||
                __builtin_add_overflow(span, reach, &span) ||
                __builtin_mul_overflow(elements, shape[dim], &elements);
  }
  // The compiler has the same limit for constant sizes.
  if (overflow || std::max(span, elements) > int64_t{1} << 56)
    return frame.fail(THUNDERC_INVALID_ARGUMENT, "%s: the size is too large",
                      slot.label);
  layout.shape = shape;
  layout.strides = strides;
  layout.byte_offset =
      elements == 0 ? 0 : valueOf(static_cast<int64_t>(layout.byte_offset));
  slot.bytes = spanBytes(layout);
  return THUNDERC_OK;
}

thunderc_status Sizes::bind() {
  std::span requirements(program->requirements, program->numRequirements);
  if (allocateTables() || computeFormulas(/*bindSymbols=*/true) ||
      meet(requirements.first(program->numRanges)))
    return frame.status;
  for (size_t slot = 0; slot < frame.entry.numArgumentSlots; ++slot)
    if (frame.slots[slot].isSymbolic &&
        (layOut(slot) || bindTensor(frame, *frame.bindings[slot].value, slot)))
      return frame.status;
  if (meet(requirements.subspan(program->numRanges)))
    return frame.status;
  for (size_t slot = frame.entry.numArgumentSlots; slot < frame.entry.numSlots;
       ++slot)
    if (frame.slots[slot].isSymbolic && !frame.slots[slot].isSizedByData &&
        layOut(slot))
      return frame.status;
  frame.workspaceBytes = formulaValues[program->workspace];
  return THUNDERC_OK;
}

thunderc_status Sizes::evaluate(int64_t *sizes) {
  const thunderc_signature &signature = frame.entry.signature;
  if (allocateTables())
    return frame.status;
  std::copy_n(sizes, signature.num_symbols, symbols);
  if (computeFormulas(/*bindSymbols=*/false) ||
      meet({program->requirements, program->numRanges}))
    return frame.status;
  for (size_t index = 0; index < signature.num_sizes; ++index)
    sizes[index] = formulaValues[program->named[index]];
  return THUNDERC_OK;
}

int64_t Sizes::compute(int64_t step, bool &overflow) const {
  auto [kind, a, b] = program->formulas[step];
  if (kind == Formula::Constant || kind == Formula::Symbol)
    return kind == Formula::Constant ? a : symbols[a];
  int64_t result = 0, left = compute(a, overflow), right = compute(b, overflow);
  overflow |= apply(kind, left, right, result);
  return result;
}

void *Sizes::reserve(size_t index, size_t reservation) {
  bool overflow = false;
  // Never empty, because an index out of range is clamped to the first element.
  size_t bytes =
      std::max<int64_t>(compute(program->reservations[reservation], overflow),
                        THUNDERC_ALIGNMENT);
  if (overflow)
    frame.fail(THUNDERC_OUT_OF_MEMORY,
               "a size that came from data is too large: its bytes overflow");
  if (frame.status)
    return nullptr;
  Scratch::Loan &block = blocks[index];
  if (bytes <= block.bytes)
    return block.data;
  if (block.data)
    Device::giveBack(frame, block);
  // By doubling, a loop whose sizes grow allocates only a few times.
  bytes = std::max(bytes, 2 * block.bytes);
  block = Device::lend(frame, bytes);
  if (!block.data)
    frame.failToAllocate(bytes, "a size that came from data");
  return block.data;
}

thunderc_status Sizes::bindResultsSizedByData() {
  if (program->numSymbols == frame.entry.signature.num_symbols ||
      computeFormulas(/*bindSymbols=*/false))
    return frame.status;
  for (size_t slot = frame.entry.numArgumentSlots; slot < frame.entry.numSlots;
       ++slot) {
    if (!frame.slots[slot].isSizedByData)
      continue;
    if (layOut(slot) || bindResult(frame, slot))
      return frame.status;
    frame.bindings[slot].isStaged = false;
    if (frame.slots[slot].isView())
      frame.pointers[slot] = frame.addressOfView(frame.slots[slot]);
  }
  return THUNDERC_OK;
}

void Sizes::returnBlocks() {
  for (Scratch::Loan &block : std::span(blocks, program->numReservations))
    if (block.data)
      Device::giveBack(frame, block);
}

void Sizes::finish() {
  for (size_t index = 0; index < frame.results.size(); ++index)
    if (frame.status && frame.replaced[index].kind != THUNDERC_NONE)
      frame.results[index] = frame.replaced[index];
    else
      release(frame.replaced[index]);
}
