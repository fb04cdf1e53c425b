//===- SeparateStages.cpp - Dependent reductions, one at a time -----------===//

#include "Scheduling/SeparateStages.h"
#include "Builder/NestBuilder.h"

#include "thunderc/Kernel/Version.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::IRMapping;

/// A block reads its piece of a softmax twice, the second time from its L1.
static constexpr int64_t softmaxPiece = 8192;
/// The pieces' results are planned for rows of 16M.
static constexpr int64_t typicalPieces = 2048;

namespace {
class Separator {
public:
  explicit Separator(NestOp nest);

  /// Whether the reductions are just m = max(x) and sum(exp(x - m)).
  bool isSoftmax() const;
  void reduceSoftmax();
  NestOp reduceStage(unsigned stage);
  void storeRows();

  unsigned lastStage = 0;

private:
  bool storesRow(Operation *op) const {
    return isa<StoreOp>(op) && (analysis.axesOf(op) & reduced) != 0;
  }
  /// Of a position's row, among all rows.
  Expr rowAt(ArrayRef<Expr> positions) const;
  NestOp finish(NestBuilder &builder, std::optional<int64_t> typical) const;

  NestOp nest;
  Analysis analysis;
  Version version;
  AxisSet reduced;
  Expr rows;
  /// For each reduction, its result for each row.
  llvm::DenseMap<Operation *, Value> results;
};
} // namespace

Separator::Separator(NestOp nest)
    : nest(nest), analysis(nest), version(Version::of(nest)),
      reduced(analysis.reducedAxes()),
      rows(analysis.sizeOf(analysis.allAxes() & ~reduced)) {
  for (ReduceOp op : analysis.reductions) {
    results[op] = allocate(nest, prims::dtypeOf(op), rows);
    lastStage = std::max(lastStage, analysis.stageOf(op));
  }
}

Expr Separator::rowAt(ArrayRef<Expr> positions) const {
  Expr row = 0;
  for (int64_t axis : listOf(analysis.allAxes() & ~reduced))
    row = row * analysis.extents[axis] + positions[axis];
  return row;
}

NestOp Separator::finish(NestBuilder &builder,
                         std::optional<int64_t> typical) const {
  Version{version.runs, typical}.attachTo(builder.nest);
  return builder.finish();
}

/// The last stage's nest also stores what there is one of for each row.
NestOp Separator::reduceStage(unsigned stage) {
  NestBuilder builder(nest, nest.getLoc(), analysis.extents);
  Expr row = rowAt(builder.axes);
  builder.inlineBody(
      nest, builder.axes,
      [&](Operation *op, const IRMapping &values) -> std::optional<Value> {
        if (stage < lastStage ? isa<StoreOp>(op) || analysis.stageOf(op) > stage
                              : storesRow(op))
          return Value();
        auto reduce = dyn_cast<ReduceOp>(op);
        if (!reduce)
          return std::nullopt;
        if (analysis.stageOf(op) < stage)
          return builder.load(results[op], {row});
        Value result = builder.reduce(
            reduce.getCombiner(), values.lookup(reduce.getValue()),
            values.lookupOrNull(Value(reduce.getFactor())), reduced);
        builder.store(result, results[op], {row});
        return result;
      });
  return finish(builder, version.typical);
}

void Separator::storeRows() {
  if (llvm::none_of(analysis.stores, [&](StoreOp op) { return storesRow(op); }))
    return;
  NestBuilder builder(nest, nest.getLoc(), analysis.extents);
  builder.inlineBody(
      nest, builder.axes,
      [&](Operation *op, const IRMapping &) -> std::optional<Value> {
        if (isa<ReduceOp>(op))
          return builder.load(results[op], {rowAt(builder.axes)});
        if (isa<StoreOp>(op) && !storesRow(op))
          return Value();
        return std::nullopt;
      });
  finish(builder, std::nullopt);
}

static prims::ElementwiseOp resultOf(Function function, Value value) {
  auto op = value.getDefiningOp<prims::ElementwiseOp>();
  return op && op.getFunction() == function ? op : nullptr;
}

bool Separator::isSoftmax() const {
  if (analysis.reductions.size() != 2)
    return false;
  ReduceOp peak = analysis.reductions[0], total = analysis.reductions[1];
  auto power = resultOf(Function::Exp, total.getValue());
  auto shifted = power ? resultOf(Function::Sub, power.getOperand(0)) : nullptr;
  return peak.getCombiner() == Combiner::Max && !peak.getFactor() &&
         total.getCombiner() == Combiner::Sum && !total.getFactor() &&
         shifted && shifted.getOperand(0) == peak.getValue() &&
         shifted.getOperand(1) == peak.getResult();
}

/// The online softmax, which reads the row once for both reductions. Each piece
/// sums against its own maximum, and its sum is then scaled to the row's.
void Separator::reduceSoftmax() {
  ReduceOp peak = analysis.reductions[0], total = analysis.reductions[1];
  DType dtype = prims::dtypeOf(total);
  Expr pieces = max(ceilDiv(analysis.sizeOf(reduced), softmaxPiece), 1);
  Value peaks = allocate(nest, dtype, rows * pieces);
  Value totals = allocate(nest, dtype, rows * pieces);

  Exprs extents{pieces};
  llvm::append_range(extents, analysis.extents);
  NestBuilder first(nest, nest.getLoc(), extents);
  int64_t cutAxis = listOf(reduced).front();
  first.nest.setCut(cutAxis + 1);
  ArrayRef<Expr> positions = ArrayRef(first.axes).drop_front();
  IRMapping values;
  for (Operation &op : *nest.getBody())
    if (!isa<StoreOp>(op))
      first.inlineOp(&op, positions, values);
  Expr slot = rowAt(positions) * pieces + first.axes[0];
  first.store(values.lookup(peak.getResult()), peaks, {slot});
  first.store(values.lookup(total.getResult()), totals, {slot});
  finish(first, softmaxPiece * pieces.hint());

  // The pieces take the place of the reduced axes.
  extents.assign(analysis.extents.begin(), analysis.extents.end());
  for (int64_t axis : listOf(reduced))
    extents[axis] = axis == cutAxis ? pieces : 1;
  NestBuilder second(nest, nest.getLoc(), extents);
  Expr row = rowAt(second.axes);
  slot = row * pieces + second.axes[cutAxis];
  Value own = second.load(peaks, {slot});
  Value highest = second.reduce(Combiner::Max, own, nullptr, only(cutAxis));
  Value scale =
      second.apply(Function::Exp, second.apply(Function::Sub, {own, highest}));
  // A piece of -inf alone has a sum of NaN, which counts only if all are so.
  Value lowest = second.constant(second.b.getF64FloatAttr(-INFINITY), dtype);
  Value term = second.apply(
      Function::Where,
      {second.apply(Function::Eq, {own, lowest}), scale,
       second.apply(Function::Mul, {second.load(totals, {slot}), scale})});
  Value sum = second.reduce(Combiner::Sum, term, nullptr, only(cutAxis));
  second.store(highest, results[peak], {row});
  second.store(sum, results[total], {row});
  second.inlineBody(
      nest, second.axes,
      [&](Operation *op, const IRMapping &) -> std::optional<Value> {
        if (isa<ReduceOp>(op))
          return op == peak ? highest : sum;
        return storesRow(op) ? std::optional(Value()) : std::nullopt;
      });
  finish(second,
         pieces.isConstant() ? std::nullopt : std::optional(typicalPieces));
}

SmallVector<NestOp> kernel::separateStages(NestOp nest, bool isRow) {
  Separator separator(nest);
  SmallVector<NestOp> stages;
  if (isRow && separator.isSoftmax())
    separator.reduceSoftmax();
  else
    for (unsigned stage = 0; stage <= separator.lastStage; ++stage)
      stages.push_back(separator.reduceStage(stage));
  separator.storeRows();
  nest.erase();
  return stages;
}
