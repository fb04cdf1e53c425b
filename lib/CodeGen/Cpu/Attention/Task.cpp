//===- Task.cpp - What both attention kernels are written with ------------===//

#include "Cpu/Attention/Task.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;

/// The most vectors of a row that are unrolled.
static constexpr int64_t maxUnrolled = 16;

Values codegen::buffersInOrder(kernel::AttentionOp op) {
  Values buffers(op->getOperands());
  for (kernel::LoadOp load : op.getModifier().getOps<kernel::LoadOp>())
    buffers.push_back(load.getBuffer());
  return buffers;
}

AttentionTask::AttentionTask(Builder &b, CpuInstructions &instructions, Op op,
                             ValueRange pointers)
    : Scope(b, b.getI64Type()), b(b), op(op), schedule(op.getCpuSchedule()),
      dtype(computeType(op.getResult().getType().getDtype())),
      lanes(kernel::cpuOf(op).getVectorBytes() / info(dtype).bytes),
      block(schedule.getKeys()), rows(op.sizeOf(Op::Row)),
      keys(op.sizeOf(Op::Key)), depth(op.sizeOf(Op::Depth)),
      columns(op.sizeOf(Op::Column)), instructions(instructions),
      elements(b, instructions), pointers(pointers),
      firstTask(b.getBlock()->getArgument(1)),
      endTask(b.getBlock()->getArgument(2)) {
  for (auto [buffer, pointer] : llvm::zip_equal(buffersInOrder(op), pointers))
    addresses[buffer] = pointer;
  if (!op.getLimit())
    return;
  // Only the keys below the limit matter. It is rounded up to whole vectors,
  // which need no masks.
  Value limit = LLVM::LoadOp::create(b, b.getI64Type(), pointers[Op::Mask + 1]);
  Expr used = ceilDiv(name(atLeast(wrap(limit), 0), Range::highest / 2), lanes);
  keys = provablyDivides(lanes, keys)
             ? name(min(used, floorDiv(keys, lanes))) * lanes
             : name(min(used * lanes, keys));
}

//===----------------------------------------------------------------------===//
// Control
//===----------------------------------------------------------------------===//

Expr AttentionTask::countFrom(const Expr &total, const Expr &start,
                              int64_t size) {
  if (provablyDivides(size, total))
    return size;
  // Whole vectors stay visible as such.
  int64_t unit = provablyDivides(lanes, total) &&
                         provablyDivides(lanes, start) && size % lanes == 0
                     ? lanes
                     : 1;
  return name(min(floorDiv(total - start, unit), size / unit)) * unit;
}

Values AttentionTask::vectors(
    const Expr &count, ValueRange carried, bool unrolled,
    function_ref<Values(const Expr &, const Expr &, ValueRange)> body) {
  auto visit = [&](const Expr &step, ValueRange values) {
    return body(step * lanes, countFrom(count, step * lanes, lanes), values);
  };
  Expr steps = ceilDiv(count, lanes);
  if (!unrolled || !steps.isConstant() || steps.hint() > maxUnrolled)
    return repeat(steps, carried, visit);
  Values values = carried;
  for (int64_t step : llvm::seq(steps.hint()))
    values = visit(step, values);
  return values;
}

void AttentionTask::vectors(
    const Expr &count, function_ref<void(const Expr &, const Expr &)> body) {
  vectors(count, {}, /*unrolled=*/false,
          [&](const Expr &start, const Expr &width, ValueRange) {
            body(start, width);
            return Values();
          });
}

//===----------------------------------------------------------------------===//
// Tasks
//===----------------------------------------------------------------------===//

Matrix AttentionTask::operand(Op::Index which, Op::Axis row, Op::Axis column) {
  Expr index = op.getMap().getIndices()[which];
  Exprs positions(Op::FirstBatch);
  llvm::append_range(positions, batch);
  // What the batch adds goes into the base, and so out of the loops.
  Expr start = index.substituteAxes(positions);
  Matrix m{pointers[which],
           kernel::bufferType(op->getOperand(which)).getDtype(),
           [&](const Expr &, const Expr &) { return start; },
           column == Op::Key && !index.usesAxis(column)};
  m.base = pointerTo(m, 0, 0);
  m.offset = [=](const Expr &i, const Expr &j) {
    Exprs at = positions;
    at[row] = i;
    at[column] = j;
    return index.substituteAxes(at) - start;
  };
  return m;
}

Expr AttentionTask::tasks(int64_t size,
                          function_ref<void(const Expr &, const Expr &)> body,
                          const Expr &pieces) {
  rowsPerTask = size;
  Expr total = op.countTasks(size) * pieces, perBatch = ceilDiv(rows, size);
  Expr begin = name(firstTask, total.range().max - 1);
  repeat(name(endTask, total.range().max) - begin, [&](const Expr &step) {
    Expr task = name(emit(begin + step), total.range().max - 1);
    piece = name(mod(task, pieces));
    task = current = name(floorDiv(task, pieces));
    Expr number = name(floorDiv(task, perBatch)), rest = number;
    batch.assign(op.getMap().getSizes().drop_front(Op::FirstBatch));
    for (Expr &axis : llvm::reverse(batch)) {
      Expr extent = std::exchange(axis, 0);
      axis = freeze(mod(rest, extent), extent);
      rest = name(floorDiv(rest, extent));
    }
    q = operand(Op::Queries, Op::Row, Op::Depth);
    k = operand(Op::Keys, Op::Key, Op::Depth);
    v = operand(Op::Values, Op::Key, Op::Column);
    result = operand(Op::Result, Op::Row, Op::Column);
    if (op.getMask())
      mask = operand(Op::Mask, Op::Row, Op::Key);

    // Early and late rows alternate, so that a causal mask gives the threads
    // equal work.
    Expr order = name(mod(task, perBatch)), half = floorDiv(order, 2);
    Value tile = emit(half + mod(order, 2) * (perBatch - 1 - half * 2));
    body(number, name(tile, perBatch.range().max - 1) * size);
  });
  return total;
}

void AttentionTask::withoutOverflow(function_ref<Lanes(Lanes)> body) {
  // The smaller factor is at most 1 / keys. It is a power of 2, so it changes
  // no digit.
  Lanes bits = (constant(1) / splat(toFloat(max(keys, 1) * 2))).bits();
  Lanes small = (bits & constant(infinity).bits()).asFloats();
  Value one = constant(1);
  scf::WhileOp::create(
      b, mlir::TypeRange(), one,
      [&](mlir::OpBuilder &inner, mlir::Location, ValueRange factor) {
        mlir::OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToEnd(inner.getBlock());
        Lanes overflows = isNan(body(wrap(factor[0])));
        scf::ConditionOp::create(
            b, (overflows & isEqual(wrap(factor[0]), 1)).any(), ValueRange());
      },
      [&](mlir::OpBuilder &inner, mlir::Location loc, ValueRange) {
        scf::YieldOp::create(inner, loc, Value(small));
      });
}

Expr AttentionTask::rowAt(const Expr &first, const Expr &row) {
  return provablyDivides(rowsPerTask, rows) ? first + row
                                            : name(min(first + row, rows - 1));
}

Expr AttentionTask::positionOf(const Expr &row) const {
  Exprs positions(Op(op).getMap().getSizes().size());
  positions[Op::Row] = row;
  return Op(op).getMap().getIndices()[Op::Position].substituteAxes(positions);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Matrix AttentionTask::dense(Value base, const Expr &width) const {
  return {base, dtype,
          [=](const Expr &i, const Expr &j) { return i * width + j; }};
}

Matrix AttentionTask::array(int64_t height, int64_t width) {
  return dense(allocate(b, elements.storageType(dtype), height * width), width);
}

void AttentionTask::startScratch(bool hasFew) {
  Expr size = op.scratchPerTask(hasFew);
  // Each call of the function has a first task of its own.
  scratch = op.getScratch() && !op.getPieces()
                ? pointerTo(dense(addresses[op.getScratch()], size),
                            name(firstTask, Range::highest), 0)
                : array(1, size.range().max).base;
}

Matrix AttentionTask::partials() {
  Matrix all = dense(addresses[op.getScratch()], op.piecePitch());
  all.base = pointerTo(all, current * op.getPieces()->front() * rowsPerTask, 0);
  return all;
}

Value AttentionTask::arrive() {
  Value count =
      advance(b, addresses[op.getArrivals()], b.getI32Type(), emit(current));
  return wrap(LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, count,
                                        emit(1, b.getI32Type()),
                                        LLVM::AtomicOrdering::acq_rel))
      .resize(64, /*isSigned=*/false);
}

Matrix AttentionTask::carve(const Expr &height, const Expr &width) {
  Value base = pointerTo(dense(scratch, 0), 0, carved);
  carved += height * width;
  return dense(base, name(width));
}

Value AttentionTask::pointerTo(const Matrix &m, const Expr &row,
                               const Expr &column) {
  // The constant is added last, so that neighbouring accesses differ only in
  // their displacement.
  Expr offset = m.offset(row, column);
  Value pointer = m.base;
  for (const Expr &part :
       {offset - offset.constantTerm(), Expr(offset.constantTerm())})
    if (part != 0)
      pointer = advance(b, pointer, elements.storageType(m.dtype), emit(part));
  return pointer;
}

/// Gives `access` a mask, or none for a whole vector.
Values AttentionTask::partly(const Expr &count,
                             function_ref<Values(Value)> access) {
  auto some = [&] { return access(firstLanes(count)); };
  auto all = [&] { return access(nullptr); };
  if (count == lanes)
    return all();
  return count.isConstant() ||
                 instructions.features.masks == InstructionSet::Masks::All
             ? some()
             : choose(b, isLess(count, lanes), some, all);
}

Lanes AttentionTask::loadStored(const Matrix &m, const Expr &row,
                                const Expr &column, const Expr &count) {
  mlir::Type element = elements.storageType(m.dtype);
  mlir::Type type = withLanes(element, lanes);
  unsigned bytes = info(m.dtype).bytes;
  Value pointer = pointerTo(m, row, column);
  if (m.repeats)
    return splat(LLVM::LoadOp::create(b, element, pointer, bytes));
  return wrap(
      partly(count, [&](Value some) -> Values {
        if (!some)
          return {LLVM::LoadOp::create(b, type, pointer, bytes)};
        return {LLVM::MaskedLoadOp::create(
            b, type, pointer, some, emitConstant(b, type, int64_t{0}), bytes)};
      }).front());
}

Lanes AttentionTask::load(const Matrix &m, const Expr &row, const Expr &column,
                          std::optional<Expr> count) {
  return wrap(elements.fromStorage(
      loadStored(m, row, column, count.value_or(lanes)), m.dtype));
}

Lanes AttentionTask::loadOne(const Matrix &m, const Expr &row,
                             const Expr &column) {
  Matrix one = m;
  one.repeats = true;
  return load(one, row, column);
}

void AttentionTask::prefetch(const Matrix &m, const Expr &row,
                             const Expr &column) {
  prefetchLine(b, pointerTo(m, row, column), CacheLevel::L2);
}

void AttentionTask::storeOne(const Matrix &m, const Expr &row,
                             const Expr &column, Value scalar) {
  LLVM::StoreOp::create(b, scalar, pointerTo(m, row, column));
}

void AttentionTask::store(const Matrix &m, const Expr &row, const Expr &column,
                          Lanes value, std::optional<Expr> count) {
  Value stored =
      elements.toStorage(elements.convert(value, dtype, m.dtype), m.dtype);
  Value pointer = pointerTo(m, row, column);
  unsigned bytes = info(m.dtype).bytes;
  partly(count.value_or(lanes), [&](Value some) {
    if (some)
      LLVM::MaskedStoreOp::create(b, stored, pointer, some, bytes);
    else
      LLVM::StoreOp::create(b, stored, pointer, bytes);
    return Values();
  });
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Lanes AttentionTask::splat(Value scalar) {
  return wrap(broadcast(b, scalar, lanes));
}

Lanes AttentionTask::constant(double number) {
  return wrap(
      emitConstant(b, withLanes(elements.registerType(dtype), lanes), number));
}

Lanes AttentionTask::lowest() {
  return constant(dtype == DType::F32 ? std::numeric_limits<float>::lowest()
                                      : std::numeric_limits<double>::lowest());
}

Value AttentionTask::toFloat(const Expr &expr) {
  return elements.convert(emit(expr), DType::I64, dtype);
}

Lanes AttentionTask::firstLanes(const Expr &count) {
  auto numbers = llvm::to_vector(llvm::seq(static_cast<int32_t>(lanes)));
  Lanes limit = wrap(emit(max(min(count, lanes), 0))).resize(32, true);
  return wrap(arith::ConstantOp::create(b, b.getI32VectorAttr(numbers))) <
         splat(limit);
}

Lanes AttentionTask::reduceLanes(Lanes x,
                                 function_ref<Lanes(Lanes, Lanes)> combine) {
  for (int64_t step = lanes / 2; step > 0; step /= 2) {
    auto partners = llvm::map_to_vector(
        llvm::seq(lanes), [&](int64_t lane) { return lane ^ step; });
    x = combine(x, wrap(mlir::vector::ShuffleOp::create(b, x, x, partners)));
  }
  return x;
}

Lanes AttentionTask::apply(Function function, Lanes x) {
  return wrap(elements.apply(function, dtype, Value(x)));
}

Lanes AttentionTask::weigh(Lanes score, Lanes largest) {
  return wrap(elements.apply(Function::Exp, dtype, Value(score - largest),
                             {.isNotPositive = true}));
}

Lanes AttentionTask::scale() {
  if (op.getScale())
    return constant(op.getScale()->convertToDouble());
  Value size = elements.convert(emit(max(depth, 1)), DType::I64, DType::F64);
  return splat(elements.convert(
      elements.apply(Function::Rsqrt, DType::F64, size), DType::F64, dtype));
}

Lanes AttentionTask::biasOf(Lanes stored) {
  Value value = elements.fromStorage(stored, mask.dtype);
  if (mask.dtype != DType::Bool)
    return wrap(elements.convert(value, mask.dtype, dtype));
  return select(wrap(value), constant(0),
                op.getFill() ? op.getFill()->convertToDouble() : -infinity);
}

Lanes AttentionTask::masked(Lanes scores, Lanes bias) {
  return op.getFill() ? select(isEqual(bias, 0), scores, bias) : scores + bias;
}

Lanes AttentionTask::normalizer(Lanes sum) {
  Lanes factor = apply(Function::Reciprocal, sum);
  return op.getSafe() ? select(isEqual(sum, 0), 0, factor) : factor;
}
