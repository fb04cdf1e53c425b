//===- Sizes.cpp - Symbolic sizes in one call -----------------------------===//
//
// The arguments' shapes give the symbols, and formulas give every other size.
// They are interpreted here, where an overflow can be caught, so that generated
// code never works with a buffer whose size has wrapped around.
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "Cuda/Session.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>

using namespace thunderc::runtime;

thunderc_status Call::prepareSizes() {
  const SizeProgram &sizes = *program.sizes;
  // The first pass adds the tables up, and the second hands them out.
  for (char *start = nullptr;; start = sizeTables.data()) {
    size_t bytes = 0;
    auto take = [&]<typename T>(T *&table, size_t count) {
      table = start ? reinterpret_cast<T *>(start + bytes) : nullptr;
      bytes += count * sizeof(T);
    };
    take(symbols, sizes.numSymbols);
    take(blocks, sizes.numReservations);
    take(outgrown, program.signature.num_results);
    if (start)
      memset(start, 0, bytes);
    take(ownSlots, program.numSlots);
    take(formulaValues, sizes.numFormulas);
    take(figures, sizes.numFigures);
    if (start)
      break;
    if (!sizeTables.borrow(bytes))
      return fail(THUNDERC_OUT_OF_MEMORY, "out of memory");
  }
  slots =
      std::copy_n(program.slots, program.numSlots, ownSlots) - program.numSlots;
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

thunderc_status Call::computeFormulas(bool bindSymbols) {
  bool overflow = false;
  int64_t *value = formulaValues;
  for (auto [kind, a, b] :
       std::span(program.sizes->formulas, program.sizes->numFormulas)) {
    if (kind == Formula::Constant)
      *value = a;
    else if (kind == Formula::Dimension)
      *value = bindSymbols ? outer(a).shape[b] : 0;
    else if (kind == Formula::Number)
      memcpy(value, bindSymbols ? bindings[a].number : "\0\0\0\0\0\0\0",
             sizeof(*value));
    else if (kind == Formula::Symbol)
      *value = symbols[a] =
          bindSymbols && b >= 0 ? formulaValues[b] : symbols[a];
    else
      overflow |= apply(kind, formulaValues[a], formulaValues[b], *value);
    ++value;
  }
  return overflow
             ? fail(THUNDERC_INVALID_ARGUMENT,
                    "the sizes are too large: computing with them overflows")
             : THUNDERC_OK;
}

thunderc_status Call::meet(std::span<const Requirement> requirements) {
  for (const Requirement &requirement : requirements) {
    if (formulaValues[requirement.margin] >= 0)
      continue;
    Text values;
    for (uint64_t left = requirement.symbols; left != 0; left &= left - 1) {
      int index = __builtin_ctzll(left);
      values.append("%s%s is %" PRId64, values.empty() ? ", but " : " and ",
                    program.signature.sizes[index].text, symbols[index]);
    }
    return fail(requirement.status == THUNDERC_INVALID_ARGUMENT
                    ? mismatch
                    : requirement.status,
                "%s%s", requirement.message, values.get());
  }
  return THUNDERC_OK;
}

thunderc_status Call::layOut(size_t index) {
  Slot &slot = ownSlots[index];
  thunderc_tensor &layout = slot.layout;
  auto valueOf = [&](int64_t figure) {
    return figure >= 0 ? figure
                       : formulaValues[program.sizes->named[-1 - figure]];
  };
  int64_t *shape = figures, *strides = figures + layout.ndim;
  figures += 2 * layout.ndim;
  int64_t span = 1, elements = 1;
  bool overflow = false;
  for (int dim = 0; dim < layout.ndim; ++dim) {
    shape[dim] = valueOf(layout.shape[dim]);
    // Only a tensor with no elements can get a negative stride.
    strides[dim] = std::max<int64_t>(valueOf(layout.strides[dim]), 0);
    if (shape[dim] < 0)
      return fail(THUNDERC_INVALID_ARGUMENT,
                  "%s: the size of dimension %d would be %" PRId64, slot.label,
                  dim, shape[dim]);
    int64_t reach = 0;
    overflow |= __builtin_mul_overflow(shape[dim] - 1, strides[dim], &reach) ||
                __builtin_add_overflow(span, reach, &span) ||
                __builtin_mul_overflow(elements, shape[dim], &elements);
  }
  // The limit that constant sizes have.
  if (overflow || std::max(span, elements) > int64_t{1} << 56)
    return fail(THUNDERC_INVALID_ARGUMENT, "%s: the size is too large",
                slot.label);
  layout.shape = shape;
  layout.strides = strides;
  layout.byte_offset =
      elements == 0 ? 0 : valueOf(static_cast<int64_t>(layout.byte_offset));
  slot.bytes = spanBytes(layout);
  return THUNDERC_OK;
}

thunderc_status Call::bindSizes() {
  const SizeProgram &sizes = *program.sizes;
  std::span requirements(sizes.requirements, sizes.numRequirements);
  if (prepareSizes() || computeFormulas(/*bindSymbols=*/true) ||
      meet(requirements.first(sizes.numRanges)))
    return status;
  for (size_t slot = 0; slot < program.numArgumentSlots; ++slot)
    if (slots[slot].isSymbolic &&
        (layOut(slot) || bindTensor(*bindings[slot].value, slot)))
      return status;
  if (meet(requirements.subspan(sizes.numRanges)))
    return status;
  for (size_t slot = program.numArgumentSlots; slot < program.numSlots; ++slot)
    if (slots[slot].isSymbolic && !slots[slot].isLate && layOut(slot))
      return status;
  workspaceBytes = formulaValues[sizes.workspace];
  return THUNDERC_OK;
}

thunderc_status Call::evaluate(int64_t *sizes) {
  const thunderc_signature &signature = program.signature;
  if (checkContext() || prepareSizes())
    return status;
  std::copy_n(sizes, signature.num_symbols, symbols);
  if (computeFormulas(/*bindSymbols=*/false) ||
      meet({program.sizes->requirements, program.sizes->numRanges}))
    return status;
  for (size_t index = 0; index < signature.num_sizes; ++index)
    sizes[index] = formulaValues[program.sizes->named[index]];
  return THUNDERC_OK;
}

void Call::Block::release() const {
  if (isCuda && data)
    cuda::release({.data = data, .device = {THUNDERC_DEVICE_CUDA, gpu}});
  else
    free(data);
}

void *Call::reserve(size_t index, size_t reservation) {
  if (status || computeFormulas(/*bindSymbols=*/false))
    return nullptr;
  // Never empty, for a load outside its buffer reads the first element.
  int64_t bytes =
      std::max<int64_t>(formulaValues[program.sizes->reservations[reservation]],
                        THUNDERC_ALIGNMENT);
  Block &block = blocks[index];
  if (bytes <= block.bytes)
    return block.data;
  if (isCuda)
    session->flush();
  // Doubling spares a loop whose sizes grow most of its allocations.
  block.release();
  block.bytes = std::max(bytes, 2 * block.bytes);
  block.data = isCuda ? session->allocate(block.bytes) : allocate(block.bytes);
  if (isCuda)
    block.gpu = session->gpu.ordinal;
  if (!block.data)
    fail(THUNDERC_OUT_OF_MEMORY,
         "cannot allocate %" PRId64 " bytes for a size that came from data",
         block.bytes);
  return block.data;
}

/// The program has left these in blocks, from which they are copied.
thunderc_status Call::bindLateResults() {
  if (program.sizes->numSymbols == program.signature.num_symbols ||
      computeFormulas(/*bindSymbols=*/false))
    return status;
  for (size_t slot = program.numArgumentSlots; slot < program.numSlots;
       ++slot) {
    if (!slots[slot].isLate)
      continue;
    if (layOut(slot) || bindResult(slot))
      return status;
    bindings[slot].isStaged = false;
    if (slots[slot].isView())
      pointers[slot] = static_cast<char *>(pointers[slots[slot].viewOf]) +
                       slots[slot].layout.byte_offset;
  }
  return THUNDERC_OK;
}

void Call::endSizes() {
  for (Block &block : std::span(blocks, program.sizes->numReservations))
    block.release();
  for (size_t index = 0; index < results.size(); ++index)
    if (status && outgrown[index].kind != THUNDERC_NONE)
      results[index] = outgrown[index];
    else
      release(outgrown[index]);
}

extern "C" int64_t *thunderc_rt_symbols(Call *call) { return call->symbols; }

extern "C" void *thunderc_rt_reserve(Call *call, int64_t block,
                                     int64_t reservation) {
  return call->reserve(block, reservation);
}
