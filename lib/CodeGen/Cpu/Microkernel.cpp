//===- Microkernel.cpp - A tile of sums in registers ----------------------===//

#include "Cpu/Microkernel.h"

using namespace thunderc;
using namespace thunderc::codegen;

/// The instructions for each sum in one iteration of an unrolled loop, and the
/// longest run of terms that gets no loop at all.
static constexpr int64_t unrollFactor = 4, longestUnrolled = 7;
/// A taller tile takes its left elements in two groups, if they do not all fit
/// in the registers beside its sums and its vectors.
static constexpr int64_t maxRowsAtOnce = 6, rowsInFirstGroup = 4;

Values Terms::forGroups(
    Scope &scope, int64_t size, int64_t unit, ValueRange carried,
    function_ref<Values(const Expr &, int64_t, ValueRange)> visit) const {
  auto loop = [&](const Expr &first, const Expr &groups, int64_t terms,
                  ValueRange values) {
    return scope.repeat(groups, values,
                        [&](const Expr &group, ValueRange before) {
                          return visit(first + group * terms, terms, before);
                        });
  };
  Expr whole = floorDiv(count, size);
  Values values = loop(0, whole, size, carried);
  if (size == unit || multiple % size == 0)
    return values;
  return loop(whole * size, floorDiv(mod(count, size), unit), unit, values);
}

Value codegen::packTerms(ElementEmitter &elements,
                         const kernel::DotInstruction &dot,
                         ArrayRef<Value> terms) {
  if (!dot.isPacked())
    return terms.front();
  unsigned termBits = 8 * info(dot.rhs).bytes,
           laneBits = termBits * terms.size();
  auto field = [&](unsigned k) {
    // A bf16 is the high half of the f32 that holds it.
    if (dot.rhs == DType::BF16)
      return elements.wrap(terms[k]).bits() >> (laneBits - (k + 1) * termBits);
    Value narrow = elements.toStorage(
        elements.convert(terms[k], dot.accumulator, dot.rhs), dot.rhs);
    return elements.wrap(narrow).resize(laneBits, /*isSigned=*/false)
           << k * termBits;
  };
  Lanes packed = field(0);
  for (unsigned k = 1; k < terms.size(); ++k)
    packed = packed | field(k);
  return packed.cast<mlir::arith::BitcastOp>(
      elements.storageType(dot.accumulator));
}

Value Microkernel::multiplyAdd(Value left, Value right, Value sum) const {
  if (!dot.isPacked())
    return elements.apply(Function::Fma, dot.accumulator, {left, right, sum});
  if (Value native =
          instructions.tryDot(elements.builder, dot, left, right, sum))
    return native;
  // The portable definition, which lets any CPU run another's schedule.
  auto unpack = [&](Value packed, DType dtype, int64_t k) {
    unsigned bits = 8 * info(dtype).bytes;
    Value stored = (elements.wrap(packed).bits() >> k * bits)
                       .resize(bits, /*isSigned=*/false);
    return elements.convert(elements.fromStorage(stored, dtype), dtype,
                            dot.accumulator);
  };
  for (int64_t k : llvm::reverse(llvm::seq(dot.termsPerLane)))
    sum = elements.apply(
        Function::Fma, dot.accumulator,
        {unpack(left, dot.lhs, k), unpack(right, dot.rhs, k), sum});
  return sum;
}

/// Words of two bytes are widened as they are loaded.
Value Microkernel::widen(Value right) const {
  Lanes words = elements.wrap(right);
  if (!takesWords || words.width() == 32)
    return right;
  return words.regroup(8).resize(16, /*isSigned=*/true).regroup(32);
}

Value Microkernel::finish(Value sum) const {
  return instructions.finishDot(elements.builder, dot, sum);
}

Values Microkernel::start() const {
  instructions.clobberRegisters(elements.builder);
  mlir::Type type = withLanes(elements.registerType(dot.accumulator), lanes);
  return Values(rows * vectors,
                emitConstant(elements.builder, type, int64_t{0}));
}

Values Microkernel::add(Scope &scope, const Terms &terms,
                        const Operands &operands, ValueRange carried) const {
  int64_t unit = takesWords ? 1 : dot.termsPerLane;
  bool isCrowded = rows > maxRowsAtOnce &&
                   (rows + 1) * (vectors + 1) >= instructions.countRegisters();
  auto addTerm = [&](const Expr &term, Values &sums) {
    // A single row uses each vector once, and so loads it only then.
    Values rights(vectors);
    for (int64_t vector = 0; vector < (rows == 1 ? 1 : vectors); ++vector)
      rights[vector] = widen(operands.right(vector, term));
    for (int64_t row = 0; row < rows; ++row) {
      if (row == rowsInFirstGroup && isCrowded)
        instructions.pinSums(elements.builder, sums);
      Value left;
      for (int64_t vector = 0; vector < vectors; ++vector) {
        if (!left || operands.isDepthwise)
          left = operands.left(row, vector, term);
        if (!rights[vector])
          rights[vector] = widen(operands.right(vector, term));
        Value &sum = sums[row * vectors + vector];
        sum = multiplyAdd(left, rights[vector], sum);
      }
    }
  };
  auto addGroup = [&](const Expr &first, int64_t count, ValueRange before) {
    if (operands.prefetch)
      operands.prefetch(first, count);
    Values sums = before;
    for (int64_t term = 0; term < count; term += unit) {
      // Loaded early, the next term's operands would push out the sums.
      if (term != 0)
        instructions.pinSums(elements.builder, sums);
      addTerm(first + term, sums);
    }
    return sums;
  };
  int64_t size = isUnrolled ? unrollFactor * unit : unit;
  if (isUnrolled && terms.count.isConstant() &&
      terms.count.hint() <= longestUnrolled)
    size = std::max(terms.count.hint(), unit);
  return terms.forGroups(scope, size, unit, carried, addGroup);
}
