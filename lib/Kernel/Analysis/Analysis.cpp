//===- Analysis.cpp - What a nest's values depend on ----------------------===//

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::kernel;

AxisSet kernel::setOf(ArrayRef<int64_t> axes) {
  AxisSet set = 0;
  for (int64_t axis : axes)
    set |= only(axis);
  return set;
}

SmallVector<int64_t> kernel::listOf(AxisSet axes) {
  SmallVector<int64_t> list;
  for (; axes != 0; axes &= axes - 1)
    list.push_back(llvm::countr_zero(axes));
  return list;
}

Analysis::Analysis(mlir::Block *body, ArrayRef<Expr> extents, bool isCut)
    : body(body), extents(extents), isCut(isCut) {
  for (Operation &op : *body) {
    Facts own;
    for (Value operand : op.getOperands()) {
      if (isa<BufferType>(operand.getType()))
        continue;
      own.axes |= axesOf(operand);
      own.stage = std::max(own.stage, readyAt(operand));
    }
    if (auto indexed = dyn_cast<IndexedOp>(op))
      own.axes |= indexed.getIndex().axes();
    if (auto load = dyn_cast<LoadOp>(op))
      accesses.push_back({load, load.getBuffer(), false});
    if (auto store = dyn_cast<StoreOp>(op)) {
      accesses.push_back({store, store.getBuffer(), true});
      stores.push_back(store);
      own.axes |= setOf(store.getSerial().value_or(ArrayRef<int64_t>()));
    }
    if (auto reduce = dyn_cast<ReduceOp>(op)) {
      reductions.push_back(reduce);
      own.axes =
          allAxes() & ~(reduce.getRunning() ? 0 : setOf(reduce.getAxes()));
    }
    facts[&op] = own;
  }
}

unsigned Analysis::readyAt(Value value) const {
  auto reduce = value.getDefiningOp<ReduceOp>();
  return stageOf(value.getDefiningOp()) + (reduce && !reduce.getRunning());
}

AxisSet Analysis::orderedAxes() const {
  AxisSet ordered = 0;
  for (ReduceOp reduce : reductions)
    if (reduce.getRunning())
      ordered |= setOf(reduce.getAxes());
  for (StoreOp store : stores)
    ordered |= setOf(store.getSerial().value_or(ArrayRef<int64_t>()));
  return ordered;
}

bool Analysis::isOrdered() const {
  return orderedAxes() != 0 || llvm::any_of(stores, [](StoreOp store) {
           return store.getSerial().has_value();
         });
}

bool Analysis::revisits(AxisSet axes) const {
  return llvm::any_of(*body, [&](Operation &op) {
    return stageOf(&op) > 0 && (isa<ReduceOp>(op) || (axesOf(&op) & axes) != 0);
  });
}

bool Analysis::multipliesWords() const {
  return llvm::any_of(reductions,
                      [](ReduceOp op) { return op.getWords().has_value(); });
}

bool Analysis::hasOneReducedSet() const {
  return llvm::all_of(reductions, [&](ReduceOp op) {
    return setOf(op.getAxes()) == reducedAxes();
  });
}

Value kernel::findScatteredRow(const Analysis &nest) {
  AxisSet ordered = nest.orderedAxes();
  if (nest.stores.size() != 1 || nest.rank() == 0 ||
      ordered != nest.allAxes() - only(nest.rank() - 1))
    return nullptr;
  StoreOp store = nest.stores.front();
  if (store.getPositions().size() != 1 ||
      (nest.axesOf(store.getPositions().front()) & ~ordered) != 0 ||
      (store.getIndex().axes() & ordered) != 0)
    return nullptr;
  // Different numbers must give different rows.
  Expr fromNumber = store.getIndex().substituteAxes(Exprs(nest.extents.size()));
  auto isNumber = [](const Term &term) {
    return llvm::any_of(term.factors, [](const Atom &factor) {
      return factor.kind == AtomKind::Dynamic;
    });
  };
  return llvm::count_if(fromNumber.terms(), isNumber) == 1
             ? store.getPositions().front()
             : Value();
}

AxisSet Analysis::vectorAxes() const {
  if (!isCut)
    return allAxes();
  // With rows and columns, the cut has settled which is which.
  return allAxes() & ~only(0) &
         ~(hasOneReducedSet() ? 0 : only(static_cast<int64_t>(*op().getCut())));
}

std::optional<int64_t> Analysis::strideOf(const Access &access,
                                          int64_t axis) const {
  for (Value position : IndexedOp(access.op).getPositions())
    if (contains(axesOf(position), axis))
      return std::nullopt;
  std::optional<Expr> stride = access.index().strideOf(axis);
  return stride ? std::optional(stride->hint()) : std::nullopt;
}

bool Analysis::isTransposed(const Access &access, int64_t axis,
                            int64_t other) const {
  std::optional<int64_t> stride = strideOf(access, axis);
  return !access.isStore && strideOf(access, other) == 1 && stride &&
         *stride != 0 && !isShortStride(*stride);
}

Expr Analysis::sizeOf(AxisSet axes) const {
  Expr positions = 1;
  for (int64_t axis : listOf(axes))
    positions *= extents[axis];
  return positions;
}

int64_t Analysis::count(AxisSet axes) const {
  uint64_t positions = 1;
  for (int64_t axis : listOf(axes))
    positions =
        llvm::SaturatingMultiply<uint64_t>(positions, extents[axis].hint());
  return static_cast<int64_t>(std::min(positions, uint64_t{1} << 56));
}

int64_t Analysis::maxCount(AxisSet axes) const {
  return std::max(count(axes),
                  std::min(sizeOf(axes).range().max, int64_t{1} << 40));
}

int64_t Analysis::footprint(const Access &access) const {
  return std::min(count(axesOf(access.op)), access.length().hint()) *
         access.elementBytes();
}

int64_t Analysis::footprint() const {
  // The taps of a stencil read the same memory.
  llvm::SmallDenseMap<Value, int64_t> touched;
  int64_t bytes = 0;
  for (const Access &access : accesses) {
    int64_t &before = touched[access.buffer];
    int64_t more =
        std::min(footprint(access),
                 bufferType(access.buffer).getBytes().hint() - before);
    before += more;
    bytes += more;
  }
  return bytes;
}

int64_t Analysis::cost(AxisSet axes) const {
  int64_t total = 0;
  for (Operation &op : *body)
    if ((axesOf(&op) & axes) != 0 || isa<ReduceOp>(op))
      total += costOf(&op);
  return total;
}

bool kernel::isPolynomial(Operation *op) {
  using enum Function;
  auto call = dyn_cast<prims::ElementwiseOp>(op);
  return call && computeType(prims::dtypeOf(call)) == DType::F32 &&
         llvm::is_contained({Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Tanh,
                             Erf, Sin, Cos, Asinh, Acosh},
                            call.getFunction());
}

int64_t kernel::costOf(Operation *op) {
  if (isa<prims::FullOp, prims::BitcastOp>(op))
    return 0;
  // Rounding to 16 bits takes several integer instructions.
  int64_t rounding =
      op->getNumResults() == 1 && isHalf(prims::dtypeOf(op->getResult(0))) ? 4
                                                                           : 0;
  if (auto elementwise = dyn_cast<prims::ElementwiseOp>(op))
    return info(elementwise.getFunction()).cost + rounding;
  return isa<prims::ConvertOp>(op) ? 1 + rounding : 1;
}
