//===- NestBuilder.cpp - Writing a nest, folded as it goes ----------------===//

#include "Builder/NestBuilder.h"

#include "thunderc/Prims/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace thunderc;
using namespace thunderc::kernel;

Value kernel::allocate(Operation *step, DType dtype, const Expr &length) {
  auto b = mlir::OpBuilder::atBlockBegin(step->getBlock());
  return AllocOp::create(b, step->getLoc(),
                         BufferType::get(b.getContext(), dtype, length),
                         nullptr);
}

Value kernel::allocateZeros(Operation *step, DType dtype, const Expr &length) {
  Value buffer = allocate(step, dtype, length);
  NestBuilder zeros(step, step->getLoc(), length);
  zeros.store(zeros.add(zeros.b.full({}, dtype, 0.0)), buffer,
              {zeros.axes.front()});
  zeros.finish();
  return buffer;
}

NestBuilder::NestBuilder(Operation *step, mlir::Location location,
                         ArrayRef<Expr> extents)
    : axes(axesOf(extents)), b(location, step) {
  nest = NestOp::create(b, extents, nullptr, nullptr, nullptr);
  b.setInsertionPointToStart(&nest.getRegion().emplaceBlock());
}

static prims::TensorType scalarType(mlir::Builder &b, DType dtype) {
  return prims::TensorType::get(b.getContext(), dtype, {});
}

Value NestBuilder::add(Value value) {
  Operation *op = value.getDefiningOp();
  SmallVector<mlir::OpFoldResult, 1> folded;
  if (isa<prims::FullOp>(op) || failed(op->fold(folded)) || folded.empty())
    return unique.insert(op)->getResult(0);
  DType dtype = prims::dtypeOf(value);
  op->erase();
  if (auto same = dyn_cast<Value>(folded.front()))
    return same;
  return constant(cast<mlir::Attribute>(folded.front()), dtype);
}

Value NestBuilder::constant(mlir::Attribute scalar, DType dtype) {
  return add(prims::FullOp::create(b, scalarType(b, dtype), scalar));
}

/// Keeps only the dynamic variables that occur, numbered from 0.
template <typename Op, typename... Args>
Op NestBuilder::createIndexed(const Index &index, Args... leading) {
  Exprs exprs(1);
  SmallVector<Value> used;
  SmallVector<unsigned> ids;
  auto renumber = [&](const Atom &variable) -> std::optional<Expr> {
    if (variable.kind != AtomKind::Dynamic)
      return std::nullopt;
    size_t id = llvm::find(ids, variable.id) - ids.begin();
    if (id == ids.size()) {
      ids.push_back(variable.id);
      used.push_back(index.positions[variable.id]);
      exprs.push_back(variable.extent());
    }
    return Expr::dynamic(id, variable.extent());
  };
  Expr expr =
      index.positions.empty() ? index.expr : index.expr.substitute(renumber);
  exprs.front() = expr;
  if constexpr (std::is_same_v<Op, StoreOp>)
    return Op::create(b, leading..., exprs, used, nullptr, nullptr, nullptr);
  else
    return Op::create(b, leading..., exprs, used);
}

Value NestBuilder::index(const Index &index) {
  if (std::optional<int64_t> value = index.expr.asConstant())
    return constant(b.getI64IntegerAttr(*value), DType::I64);
  return add(createIndexed<IndexOp>(index, scalarType(b, DType::I64)));
}

Value NestBuilder::nonNegative(const Index &index) {
  bool always = provablyLessEqual(0, index.expr);
  if (always || provablyLess(index.expr, 0))
    return constant(b.getI64IntegerAttr(always), DType::Bool);
  return add(createIndexed<NonNegativeOp>(index, scalarType(b, DType::Bool)));
}

Value NestBuilder::load(Value buffer, const Index &index) {
  BufferType type = bufferType(buffer);
  if (type.getLength() == 0)
    return add(b.full({}, type.getDtype(), 0.0));
  return add(
      createIndexed<LoadOp>(index, scalarType(b, type.getDtype()), buffer));
}

StoreOp NestBuilder::store(Value value, Value buffer, const Index &index) {
  return createIndexed<StoreOp>(index, value, buffer);
}

Value NestBuilder::apply(Function function, ValueRange operands) {
  return add(b.elementwise(function, operands));
}

Value NestBuilder::convert(Value value, DType dtype) {
  return prims::dtypeOf(value) == dtype ? value : add(b.convert(value, dtype));
}

Value NestBuilder::reduce(Combiner combiner, Value value, Value factor,
                          AxisSet over, bool running, bool relaxed) {
  if (over != 0)
    return add(ReduceOp::create(b, value.getType(), combiner, value,
                                factor ? ValueRange(factor) : ValueRange(),
                                listOf(over), running, relaxed, nullptr));
  if (factor)
    value = apply(Function::Mul, {value, factor});
  // A sum starts from +0, which turns a lone -0 into +0.
  if (combiner == Combiner::Sum)
    value = apply(Function::Add, {value, add(b.fullLike(value, 0))});
  return value;
}

void NestBuilder::inlineOp(Operation *op, ArrayRef<Expr> positions,
                           mlir::IRMapping &values) {
  auto moved = [&](ArrayRef<int64_t> old) {
    AxisSet set = 0;
    for (int64_t axis : old)
      set |= positions[axis].axes();
    return set;
  };
  if (auto old = dyn_cast<ReduceOp>(op); old && !old.getWords())
    return values.map(old.getResult(),
                      reduce(old.getCombiner(), values.lookup(old.getValue()),
                             values.lookupOrNull(Value(old.getFactor())),
                             moved(old.getAxes()), old.getRunning(),
                             old.getRelaxed()));
  if (isa<IndexOp, NonNegativeOp>(op))
    if (Expr expr = cast<IndexedOp>(op).getIndex().substituteAxes(positions);
        expr.isConstant())
      return values.map(op->getResult(0),
                        isa<IndexOp>(op) ? index({expr}) : nonNegative({expr}));
  Operation *copy = b.OpBuilder::clone(*op, values);
  if (auto sum = dyn_cast<ReduceOp>(copy))
    sum.setAxes(listOf(moved(sum.getAxes())));
  if (auto indexed = dyn_cast<IndexedOp>(copy))
    indexed.setIndex(indexed.getIndex().substituteAxes(positions));
  if (auto store = dyn_cast<StoreOp>(copy); !store)
    values.map(op->getResult(0), add(copy->getResult(0)));
  else if (auto serial = store.getSerial())
    store.setSerial(listOf(moved(*serial)));
}

void NestBuilder::inlineBody(
    NestOp source, ArrayRef<Expr> positions,
    function_ref<std::optional<Value>(Operation *, const mlir::IRMapping &)>
        replace) {
  mlir::IRMapping values;
  for (Operation &op : *source.getBody()) {
    b.setLoc(op.getLoc());
    std::optional<Value> result = replace ? replace(&op, values) : std::nullopt;
    if (!result)
      inlineOp(&op, positions, values);
    else if (*result)
      values.map(op.getResult(0), *result);
  }
}

NestOp NestBuilder::finish() {
  eraseDeadOps(*nest.getBody());
  return nest;
}

NestOp kernel::remapAxes(NestOp nest, ArrayRef<Expr> extents,
                         ArrayRef<Expr> positions) {
  NestBuilder builder(nest, nest.getLoc(), extents);
  builder.inlineBody(nest, positions);
  // A tile follows its axis, if that stays whole.
  if (RegisterTileAttr tile = nest.getTileAttr())
    for (auto [axis, position] : llvm::enumerate(builder.axes))
      if (positions[tile.getAxis()] == position &&
          extents[axis] == nest.getExtents()[tile.getAxis()])
        builder.nest.setTileAttr(RegisterTileAttr::get(
            nest.getContext(), static_cast<int64_t>(axis), tile.getLanes(),
            tile.getVectors(), tile.getRows(), tile.getDot(),
            tile.getSections()));
  nest.erase();
  return builder.finish();
}
