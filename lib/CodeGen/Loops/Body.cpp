//===- Body.cpp - A nest's values at a point ------------------------------===//

#include "Loops/Body.h"

#include "thunderc/Kernel/InterleaveGroups.h"
#include "thunderc/Prims/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
using prims::dtypeOf;
namespace arith = mlir::arith;

llvm::DenseMap<Operation *, int64_t>
codegen::findHeights(const Analysis &nest) {
  llvm::DenseMap<Operation *, int64_t> heights;
  for (Operation &op : *nest.body) {
    int64_t before = 0;
    for (Value operand : op.getOperands())
      before = std::max(before, heights.lookup(operand.getDefiningOp()));
    // The schedule has computed a reduction by the time that it is asked for.
    heights[&op] = isa<ReduceOp>(op) ? 0 : before + costOf(&op) + 1;
  }
  return heights;
}

Body::Key Body::keyOf(Value value, const Point &point) const {
  Key key{value.getDefiningOp(), {}};
  for (int64_t axis : listOf(nest.axesOf(value)))
    key.second.push_back(point.axes[axis].id);
  return key;
}

void Body::define(Value value, const Point &point, Value result) {
  emitted[keyOf(value, point)] = result;
}

/// A condition that has one value throughout this part of a split loop.
std::optional<bool> Body::decide(Value condition, const Point &point) const {
  auto test = condition.getDefiningOp<NonNegativeOp>();
  if (!test)
    return std::nullopt;
  Expr margin = point.locate(test.getIndex());
  if (provablyLessEqual(0, margin))
    return true;
  return provablyLess(margin, 0) ? std::optional(false) : std::nullopt;
}

/// Whether a value of all axes would go into the current block.
bool Body::isInnermost(const Point &point) const {
  return b.getBlock() == branch ||
         llvm::any_of(point.axes, [&](const Binding &axis) {
           return axis.block == b.getBlock();
         });
}

Value Body::valueAt(Value value, const Point &point) {
  Key key = keyOf(value, point);
  if (auto found = emitted.find(key); found != emitted.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  if (auto where = dyn_cast<prims::ElementwiseOp>(op);
      where && where.getFunction() == Function::Where) {
    if (std::optional<bool> holds = decide(op->getOperand(0), point))
      return valueAt(op->getOperand(*holds ? 1 : 2), point);
    if (isInnermost(point))
      if (Value result = emitSkipping(op, point))
        return emitted[key] = result;
  }

  if (depths.contains(op) && emitTogether(op, point))
    return emitted.at(key);

  mlir::Block *home =
      branch && nest.axesOf(op) == nest.allAxes() ? branch : entry;
  auto descend = [&](mlir::Block *block) {
    if (home->getParent()->isProperAncestor(block->getParent()))
      home = block;
  };
  // The longest chain goes first, so that the other operands need no registers
  // while it runs. A GPU is better off starting its loads early.
  if (op->getNumOperands() > 1 && elements.instructions.features.fastBranches)
    if (Value longest =
            *llvm::max_element(op->getOperands(),
                               [&](Value x, Value y) {
                                 return heights.lookup(x.getDefiningOp()) <
                                        heights.lookup(y.getDefiningOp());
                               });
        !isa<BufferType>(longest.getType()))
      valueAt(longest, point);
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    if (!isa<BufferType>(operand.getType()))
      descend(operands.emplace_back(valueAt(operand, point)).getParentBlock());
  for (int64_t axis : listOf(nest.axesOf(op)))
    descend(point.axes[axis].block);

  mlir::OpBuilder::InsertionGuard guard(b);
  if (home != b.getBlock())
    b.setInsertionPoint(
        home->findAncestorOpInBlock(*b.getBlock()->getParentOp()));
  b.setLoc(op->getLoc());
  Value test = emitLaneTest(op, point, operands);
  return emitted[key] = test ? test : emit(op, point, std::move(operands));
}

Address Body::addressOf(IndexedOp op, Value buffer, const Point &point,
                        ArrayRef<Value> positions) {
  Address address{.instructions = &elements.instructions,
                  .offset = point.locate(op.getIndex()),
                  .prefers32Bits = point.indexType.isInteger(32),
                  .alignment = alignment,
                  .vector = point.vector(),
                  .counters = point.counters};
  for (auto [position, extent] :
       llvm::zip_equal(positions, op.getExprsAttr().getValue().drop_front())) {
    // As unsigned, a negative position is too large as well. Any element will
    // do for one that is out of range, so its high bits can go.
    bool isNarrow = lanesOf(position) > 1 && fitsIn32Bits(extent);
    mlir::Type type =
        withLanes(b.getIntegerType(isNarrow ? 32 : 64), lanesOf(position));
    auto narrow = [&](Value wide) {
      wide = broadcast(b, wide, lanesOf(position));
      return isNarrow ? b.createOrFold<arith::TruncIOp>(type, wide) : wide;
    };
    Value last = narrow(address.emitWide(b, extent - 1));
    address.dynamics.push_back(
        arith::MinUIOp::create(b, narrow(position), last));
  }
  if (buffer) {
    Access access{op, buffer, isa<StoreOp>(op)};
    address.base = pointers.at(buffer);
    address.element = elements.storageType(access.dtype());
    address.length = access.length();
    address.isInside = provablyIndexes(op.getIndex(), address.length) ||
                       provablyIndexes(address.offset, address.length);
  }
  return address;
}

Value Body::moveRowInside(Address &address, IndexedOp op, const Point &point) {
  const auto *vector = llvm::find_if(
      point.axes, [](const Binding &axis) { return axis.lanes > 1; });
  if (address.isInside || address.length.isConstant() ||
      vector == point.axes.end() || !op.getPositions().empty() ||
      !elements.instructions.features.fastBranches)
    return nullptr;
  auto axis = static_cast<unsigned>(vector - point.axes.begin());
  const Expr &row = nest.extents[axis];
  Expr start = op.getIndex() - Expr::axis(axis, row);
  // The access is inside the loops of its own axes, so none of those is empty.
  auto extents = llvm::map_to_vector(
      listOf(nest.axesOf(op)), [&](int64_t own) { return nest.extents[own]; });
  Expr least =
      address.length.substitute([&](const Atom &symbol) -> std::optional<Expr> {
        if (symbol.kind == AtomKind::Symbol &&
            llvm::is_contained(extents, Expr::fromAtom(symbol)))
          return Expr::symbol(
              symbol.id,
              {std::max<int64_t>(symbol.lhs.hint(), 1), symbol.rhs.hint()});
        return std::nullopt;
      });
  if (!row.isConstant() || start.usesAxis(axis) ||
      !provablyDivides(row, start) || !provablyDivides(row, address.length) ||
      !provablyLessEqual(row, least))
    return nullptr;
  Value first = address.emitWide(b, point.locate(start));
  Value isInside = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, first,
                                         address.emitWide(b, address.length));
  address.base =
      advance(b, address.base, address.element,
              arith::SelectOp::create(b, isInside, first,
                                      integer(b, 0, first.getType())));
  address.offset = vector->position();
  address.length = row;
  address.alignment = 1;
  address.isInside = true;
  return isInside;
}

/// In 32 bits, where the positions' own 64 would take twice the registers and
/// a shuffle.
Value Body::emitLaneTest(Operation *op, const Point &point,
                         ArrayRef<Value> operands) {
  using enum Function;
  auto test = dyn_cast<prims::ElementwiseOp>(op);
  if (!test ||
      !llvm::is_contained({Eq, Ne, Lt, Le, Gt, Ge}, test.getFunction()))
    return nullptr;
  unsigned side = lanesOf(operands[0]) > 1 ? 0 : 1;
  auto index = op->getOperand(side).getDefiningOp<IndexOp>();
  if (!index || !index.getPositions().empty() || lanesOf(operands[side]) == 1 ||
      lanesOf(operands[1 - side]) > 1)
    return nullptr;
  Address at = addressOf(index, nullptr, point, {});
  if (at.offset.strideOf(laneVariable) != Expr(1))
    return nullptr;
  int64_t lanes = at.vector.lanes;
  Expr start = at.offset - Expr::axis(laneVariable, at.vector.count);
  // As for arange(2**63 - 2, ...), where what follows would overflow.
  if (std::abs(start.constantTerm() / 2) > INT32_MAX ||
      llvm::any_of(start.terms(), [](const Term &term) {
        return std::abs(term.coefficient / 2) > INT32_MAX;
      }))
    return nullptr;
  Lanes first = elements.wrap(at.emitWide(b, start));
  Lanes lane = atMost(atLeast(elements.wrap(operands[1 - side]), first - 1),
                      first + lanes) -
               first;
  Value narrow[2];
  narrow[side] = arith::ConstantOp::create(
      b, b.getI32VectorAttr(
             llvm::to_vector(llvm::seq(static_cast<int32_t>(lanes)))));
  narrow[1 - side] = broadcast(b, lane.resize(32, /*isSigned=*/true), lanes);
  return elements.apply(test.getFunction(), DType::I32, narrow);
}

Value Body::emit(Operation *op, const Point &point,
                 SmallVector<Value> operands) {
  DType dtype = dtypeOf(op->getResult(0));
  if (auto full = dyn_cast<prims::FullOp>(op))
    return elements.constant(full.getValue(), dtype, b.getI64Type());
  if (auto load = dyn_cast<LoadOp>(op)) {
    Address address = addressOf(load, load.getBuffer(), point, operands);
    // What lies outside a buffer is never used.
    moveRowInside(address, load, point);
    return elements.fromStorage(address.load(b), dtype);
  }
  if (auto indexed = dyn_cast<IndexedOp>(op)) {
    Address index = addressOf(indexed, nullptr, point, operands);
    if (isa<IndexOp>(op))
      return index.emitWide(b, index.offset);
    Value margin = index.emitNarrow(b, index.offset);
    return arith::CmpIOp::create(b, arith::CmpIPredicate::sge, margin,
                                 integer(b, 0, margin.getType()));
  }
  DType from = dtypeOf(op->getOperands().back());
  if (isa<prims::ConvertOp>(op))
    return elements.convert(operands.front(), from, dtype, hints.lookup(op));
  if (isa<prims::BitcastOp>(op))
    return elements.bitcast(operands.front(), from, dtype);

  int64_t lanes = *llvm::max_element(llvm::map_to_vector(operands, lanesOf));
  for (Value &operand : operands)
    operand = broadcast(b, operand, lanes);
  return elements.apply(cast<prims::ElementwiseOp>(op).getFunction(), from,
                        operands, hints.lookup(op));
}

/// Stores past the caches. With symbolic sizes, it does so only in calls that
/// are too large for them.
void Body::stream(const Address &address, ArrayRef<Value> values,
                  int64_t threshold) {
  Expr positions = product(nest.extents);
  if (positions.isConstant())
    return address.interleave(b, values, /*streaming=*/true);
  Value count = address.emitWide(b, positions);
  ifThen(
      b,
      arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, count,
                            address.emitWide(b, threshold)),
      [&] { address.interleave(b, values, /*streaming=*/true); },
      [&] { address.interleave(b, values, /*streaming=*/false); });
}

void Body::store(ArrayRef<StoreOp> stores, const Point &point, bool atomic) {
  auto values = llvm::map_to_vector(
      stores, [&](StoreOp op) { return valueAt(op.getValue(), point); });
  // One store may overwrite the counter that gives another its position.
  auto places = llvm::map_to_vector<2>(stores, [&](StoreOp op) {
    return llvm::map_to_vector(op.getPositions(), [&](Value position) {
      return valueAt(position, point);
    });
  });
  llvm::SmallPtrSet<Operation *, 4> done;
  for (auto [each, value, positions] :
       llvm::zip_equal(stores, values, places)) {
    StoreOp op = each;
    if (done.contains(op))
      continue;
    DType dtype = dtypeOf(op.getValue());
    Address address = addressOf(op, op.getBuffer(), point, positions);
    int64_t lanes = address.variesAlongLanes() ? address.vector.lanes : 1;
    value = broadcast(b, value, lanes);
    if (atomic && op.getCombiner()) {
      address.addAtomically(b, value);
      continue;
    }
    if (std::optional<Combiner> combiner = op.getCombiner())
      value =
          elements.apply(functionOf(*combiner), dtype,
                         {elements.fromStorage(address.load(b), dtype), value});
    SmallVector<Value, 4> fields{elements.toStorage(value, dtype)};
    SmallVector<StoreOp, 4> record = interleaveGroupAt(op, stores);
    if (address.isInside &&
        address.offset.strideOf(laneVariable) == Expr(std::ssize(record)))
      for (StoreOp next : llvm::drop_begin(record)) {
        Value field = values[llvm::find(stores, next) - stores.begin()];
        fields.push_back(elements.toStorage(broadcast(b, field, lanes), dtype));
        done.insert(next);
      }
    if (Value isInside = moveRowInside(address, op, point))
      ifThen(b, isInside,
             [&] { address.store(b, fields.front(), /*streaming=*/false); });
    else if (std::optional<uint64_t> threshold = op.getStreaming())
      stream(address, fields, static_cast<int64_t>(*threshold));
    else
      address.interleave(b, fields, /*streaming=*/false);
  }
}

Value Body::combine(StoreOp store, const Point &point, Value isKnown,
                    Value known) {
  DType dtype = dtypeOf(store.getValue());
  Value update = broadcast(b, valueAt(store.getValue(), point), lanesOf(known));
  Address address = addressOf(store, store.getBuffer(), point,
                              valueAt(store.getPositions().front(), point));
  Values old = choose(
      b, isKnown, [&]() -> Values { return {known}; },
      [&]() -> Values {
        return {elements.fromStorage(address.load(b), dtype)};
      });
  Value result = elements.apply(functionOf(*store.getCombiner()), dtype,
                                {old.front(), update});
  address.store(b, elements.toStorage(result, dtype), /*streaming=*/false);
  return result;
}

void Body::prefetch(const Access &access, const Point &point, CacheLevel into) {
  if (IndexedOp(access.op).getPositions().empty())
    addressOf(access.op, access.buffer, point, {}).prefetch(b, into);
}

void Body::prefetchGathered(const Access &access, const Point &point) {
  auto positions = llvm::map_to_vector(
      IndexedOp(access.op).getPositions(),
      [&](Value position) { return valueAt(position, point); });
  addressOf(access.op, access.buffer, point, positions)
      .prefetch(b, CacheLevel::L1);
}
