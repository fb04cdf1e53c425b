//===- Microkernel.cpp - A tile of sums in registers ----------------------===//

#include "Cpu/Microkernel.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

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
  return dot.maxNibbleTerms != 0 && instructions.isNative(dot, sum)
             ? instructions.widenSums(elements.builder, sum)
             : sum;
}

Values Microkernel::start() const {
  instructions.clobberRegisters(elements.builder);
  mlir::Type type = withLanes(elements.registerType(dot.accumulator), lanes);
  return Values(rows * vectors,
                emitConstant(elements.builder, type, int64_t{0}));
}

Values Microkernel::addEach(const Operands &operands, const Expr &first,
                            int64_t count, Values sums) const {
  bool isCrowded = rows > maxRowsAtOnce &&
                   (rows + 1) * (vectors + 1) >= instructions.countRegisters();
  for (int64_t k = 0; k < count; k += takesWords ? 1 : dot.termsPerLane) {
    // Loaded early, the next term's operands would push out the sums.
    if (k != 0)
      instructions.pinSums(elements.builder, sums);
    Expr term = first + k;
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
  }
  return sums;
}

/// The registers hold the run's sums, and LLVM keeps the totals on the stack.
Values Microkernel::addRun(const Operands &operands, const Expr &first,
                           int64_t count, Values sums) const {
  Values halves = addEach(operands, first, count, start());
  instructions.pinSums(elements.builder, halves);
  for (auto [sum, half] : llvm::zip_equal(sums, halves))
    sum = elements.wrap(sum) +
          elements.wrap(instructions.widenSums(elements.builder, half));
  return sums;
}

static Value shuffle(ElementEmitter &elements, Value x, Value y,
                     ArrayRef<int64_t> lanes) {
  return mlir::vector::ShuffleOp::create(elements.builder, x, y, lanes);
}

/// Two rows' vectors of four columns become two squares:
///
///   | a0 a1 a2 a3 |  <->  | a0 a1 b0 b1 |
///   | b0 b1 b2 b3 |       | a2 a3 b2 b3 |
Values Microkernel::swapHalves(Values sums) const {
  for (int64_t row = 0; row + 1 < rows; row += 2)
    for (int64_t k : llvm::seq(row * vectors, (row + 1) * vectors))
      std::tie(sums[k], sums[k + vectors]) = std::pair(
          shuffle(elements, sums[k], sums[k + vectors], {0, 1, 4, 5}),
          shuffle(elements, sums[k], sums[k + vectors], {2, 3, 6, 7}));
  return sums;
}

Values Microkernel::addSquares(const Operands &operands, const Expr &first,
                               int64_t count, Values sums) const {
  for (int64_t k = 0; k < count; k += 2) {
    // For each of two terms. The second may be past the last, and is then zero.
    std::array<Values, 2> rights, lefts;
    for (int64_t next : {0, 1}) {
      Expr term = first + k + next;
      Value zero =
          emitConstant(elements.builder, sums[0].getType(), int64_t{0});
      bool isThere = k + next < count;
      for (int64_t vector : llvm::seq(vectors))
        rights[next].push_back(isThere ? operands.right(vector, term) : zero);
      for (int64_t row : llvm::seq(rows))
        lefts[next].push_back(isThere ? operands.left(row, 0, term) : zero);
    }
    auto zip = [&](std::array<Values, 2> &terms, int64_t number, int64_t lane) {
      return shuffle(elements, terms[0][number], terms[1][number],
                     {lane, lane + 4, lane + 1, lane + 5});
    };
    for (int64_t vector : llvm::seq(vectors))
      for (int64_t row : llvm::seq(rows)) {
        Value &sum = sums[row * vectors + vector];
        int64_t upper = row - row % 2;
        if (upper + 1 == rows)
          for (int64_t next : {0, 1})
            sum = multiplyAdd(lefts[next][row], rights[next][vector], sum);
        else
          sum = instructions.multiplySquares(
              elements.builder,
              shuffle(elements, zip(lefts, upper, 0), zip(lefts, upper + 1, 0),
                      {0, 1, 4, 5}),
              zip(rights, vector, row % 2 * 2), sum);
      }
    instructions.pinSums(elements.builder, sums);
  }
  return sums;
}

Values Microkernel::add(Scope &scope, const Terms &terms,
                        const Operands &operands, ValueRange carried) const {
  int64_t unit = takesWords ? 1 : dot.termsPerLane;
  int64_t size = isUnrolled ? unrollFactor * unit : unit;
  if (isUnrolled && terms.count.isConstant() &&
      terms.count.hint() <= longestUnrolled)
    size = std::max(terms.count.hint(), unit);
  auto addAll = [&](auto adder, ValueRange sums) {
    return terms.forGroups(
        scope, size, unit, sums,
        [&](const Expr &first, int64_t count, ValueRange before) {
          if (operands.prefetch)
            operands.prefetch(first, count);
          return (this->*adder)(operands, first, count, before);
        });
  };
  if (dot.form == dot.Plain || !instructions.isNative(dot, carried.front()) ||
      (dot.form == dot.Squares && rows == 1))
    return addAll(&Microkernel::addEach, carried);
  if (dot.form == dot.Squares)
    return swapHalves(addAll(&Microkernel::addSquares, swapHalves(carried)));
  size = kernel::runTerms / dot.termsPerLane;
  return addAll(&Microkernel::addRun, carried);
}
