//===- GroupProducts.cpp - A product for each expert that is picked -------===//

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Prims/Source.h"
#include "thunderc/Prims/UniqueOps.h"
#include "thunderc/Prims/Weights.h"
#include "thunderc/Symbolic/Symbols.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_GROUPPRODUCTS
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

/// A smaller matrix takes less time than an iteration does.
static constexpr int64_t minMatrixElements = 2048;
/// Of the elementwise ops that dequantise a matrix after it is picked.
static constexpr int maxDepth = 6;

namespace {
/// A dot whose one operand is picked from tables by a key. The axes that the
/// key changes along are the *rows*, and become one.
class Mixture {
public:
  Mixture(DotOp dot, unsigned side);

  bool isValid() const;
  Expr countRows() const { return product(along(rowAxes)); }
  Value build(SizeTable &table);

  Expr experts;
  SmallVector<Value, 2> tables;

private:
  bool match(const Source &source, int depth);
  Exprs along(uint64_t axes) const;
  /// Where the dot's axes are, with `others` after a first axis of all rows.
  Exprs positionsOf(uint64_t others) const;
  Value matrixOf(const Source &source, const Expr &expert);
  Value multiply(Value rows, const Expr &expert);
  /// The indices of these rows of a tensor, for a part that has such sizes.
  SmallVector<Value> indicesOf(Value rows, ArrayRef<Expr> shape);

  DotOp dot;
  Builder b;
  ArrayRef<Expr> sizes;
  Source picked, other, key;
  /// `matrixAxes` leaves out the rows.
  uint64_t summedAxes = 0, rowAxes = 0, matrixAxes = 0;
  bool isMatched;
};
} // namespace

Mixture::Mixture(DotOp dot, unsigned side)
    : dot(dot), b(dot), sizes(sizesOf(dot.getLhs())),
      picked(Source::of(dot->getOperand(side), axesOf(sizes))),
      other(Source::of(dot->getOperand(1 - side), axesOf(sizes))),
      isMatched(match(picked, 0)) {
  for (int64_t dim : dot.getDims())
    summedAxes |= uint64_t{1} << dim;
  rowAxes = axesIn(key.index);
}

bool Mixture::match(const Source &source, int depth) {
  Operation *op = source.tensor.getDefiningOp();
  if (isa_and_present<ElementwiseOp, ConvertOp>(op))
    return depth < maxDepth &&
           llvm::all_of(
               op->getOperands(),
               [&](Value x) {
                 return match(Source::of(x, source.index), depth + 1);
               });
  auto gather = dyn_cast_if_present<GatherOp>(op);
  if (!gather)
    return isa_and_present<FullOp>(op);
  int keys = 0;
  for (auto [indices, size] :
       llvm::zip_equal(gather.getIndices(), sizesOf(gather.getInput()))) {
    Source index = Source::of(indices, source.index);
    if (auto iota = index.tensor.getDefiningOp<IotaOp>()) {
      Expr position = iota.getMap().at(index.index).front();
      matrixAxes |= position.axes();
      if (!provablyIndexes(position, size))
        return false;
    } else if (keys++ != 0 ||
               (key.tensor && (key != index || experts != size))) {
      return false;
    } else {
      std::tie(key, experts) = std::pair(index, size);
    }
  }
  tables.push_back(gather.getInput());
  return keys == 1;
}

bool Mixture::isValid() const {
  uint64_t columns = matrixAxes & ~summedAxes & ~axesIn(other.index);
  return isMatched && rowAxes != 0 && columns != 0 &&
         (rowAxes & (summedAxes | matrixAxes)) == 0 &&
         product(along(matrixAxes)).hint() >= minMatrixElements &&
         !typeOf(DotOp(dot).getLhs()).isEmpty();
}

Exprs Mixture::along(uint64_t axes) const {
  Exprs chosen;
  for (auto [axis, size] : llvm::enumerate(sizes))
    if (axes >> axis & 1)
      chosen.push_back(size);
  return chosen;
}

Exprs Mixture::positionsOf(uint64_t others) const {
  Exprs positions(sizes.size());
  Expr row = Expr::axis(0, countRows());
  unsigned last = along(others).size();
  for (size_t axis : llvm::reverse(llvm::seq(sizes.size())))
    if (rowAxes >> axis & 1) {
      bool isOutermost = llvm::countr_zero(rowAxes) == static_cast<int>(axis);
      positions[axis] = isOutermost ? row : mod(row, sizes[axis]);
      row = floorDiv(row, sizes[axis]);
    } else if (others >> axis & 1) {
      positions[axis] = Expr::axis(last--, sizes[axis]);
    }
  return positions;
}

static Exprs withFirst(const Expr &first, Exprs rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Value Mixture::matrixOf(const Source &source, const Expr &expert) {
  Exprs shape = withFirst(1, along(matrixAxes));
  Operation *op = source.tensor.getDefiningOp();
  if (auto gather = dyn_cast<GatherOp>(op)) {
    Exprs at;
    for (Value indices : gather.getIndices()) {
      Source index = Source::of(indices, source.index);
      auto iota = index.tensor.getDefiningOp<IotaOp>();
      at.push_back(iota ? iota.getMap().at(index.index).front() : expert);
    }
    return b.reindex(gather.getInput(), shape,
                     compose(at, positionsOf(matrixAxes)));
  }
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return matrixOf(Source::of(operand, source.index), expert);
  });
  Operation *copy = b.OpBuilder::clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(typeOf(source.tensor).withSizes(shape));
  return copy->getResult(0);
}

SmallVector<Value> Mixture::indicesOf(Value rows, ArrayRef<Expr> shape) {
  SmallVector<Value> indices{b.broadcastInDim(rows, shape, 0)};
  Exprs axes = axesOf(shape);
  for (const Expr &axis : llvm::drop_begin(axes))
    indices.push_back(b.iota(shape, axis));
  return indices;
}

Value Mixture::multiply(Value rows, const Expr &expert) {
  const Expr &count = sizesOf(rows).front();
  Exprs shape = withFirst(count, along(~rowAxes));
  auto spread = [&](Value x, uint64_t axes) {
    SmallVector<int64_t> dims{0};
    for (size_t axis = 0, dim = 1; axis < sizes.size(); ++axis) {
      if (axes >> axis & 1)
        dims.push_back(static_cast<int64_t>(dim));
      dim += ~rowAxes >> axis & 1;
    }
    return b.broadcastInDim(x, shape, dims);
  };
  uint64_t own = axesIn(other.index) & ~rowAxes;
  Value all = b.reindex(other.tensor, withFirst(countRows(), along(own)),
                        compose(other.index, positionsOf(own)));
  Exprs some = withFirst(count, along(own));
  Value lhs = spread(b.gather(all, some, indicesOf(rows, some)), own);
  Value rhs = spread(matrixOf(picked, expert), matrixAxes);
  auto dims = llvm::map_to_vector(dot.getDims(), [&](int64_t dim) {
    return 1 + std::ssize(along(~rowAxes & ((uint64_t{1} << dim) - 1)));
  });
  Value part = b.dot(lhs, rhs, dims, dot.getKind());
  if (auto own = part.getDefiningOp<DotOp>())
    own->setDiscardableAttrs(dot->getDiscardableAttrDictionary());
  part.getDefiningOp<DotOp>().setQuantized(dot.getQuantized());
  return part;
}

Value Mixture::build(SizeTable &table) {
  auto with = [&](Function function, Value x, const Expr &number) {
    return b.elementwise(function, {x, b.iota(sizesOf(x), number)});
  };
  auto bind = [&](Value value, Range range) {
    unsigned id = firstDataSymbol;
    while (table.find(id))
      ++id;
    Expr symbol = Expr::symbol(id, range);
    table.symbols.push_back(
        {*symbol.asAtom(), "u" + std::to_string(id - firstDataSymbol), ""});
    BindOp::create(b, value, ArrayRef(symbol));
    return symbol;
  };
  Expr total = countRows();
  uint64_t kept = ~rowAxes & ~summedAxes;
  Value keys = b.reindex(key.tensor, total, compose(key.index, positionsOf(0)));
  keys = with(Function::Maximum, with(Function::Minimum, keys, experts - 1), 0);
  Value order = b.argsort(keys, 0, /*descending=*/false, total);
  Value zero = b.iota({}, 0);
  SmallVector<Value> inits{
      zero, b.full(withFirst(total, along(kept)), dtypeOf(dot), 0.0)};
  auto loop = WhileOp::create(b, ValueRange(inits).getTypes(), inits,
                              with(Function::Lt, zero, total), nullptr);
  mlir::Block *body = b.createBlock(
      &loop.getRegion(), {}, loop.getResultTypes(), {b.getLoc(), b.getLoc()});
  Value start = body->getArgument(0);
  Value current = b.gather(keys, {}, b.gather(order, {}, start));
  Value same = b.elementwise(Function::Eq, {keys, b.broadcast(current, total)});
  Value taken = b.reduce(Combiner::Sum, b.convert(same, DType::I64), 0);
  Expr expert =
      bind(current, {0, std::max<int64_t>(experts.range().max - 1, 1)});
  Expr count = bind(taken, {1, std::max<int64_t>(total.range().max, 2)});
  Value rows = b.gather(
      order, count,
      with(Function::Add, b.broadcast(start, count), Expr::axis(0, count)));
  Value part = multiply(rows, expert);
  Value end = b.elementwise(Function::Add, {start, taken});
  Value next = b.scatterDistinct(body->getArgument(1), part,
                                 indicesOf(rows, sizesOf(part)));
  YieldOp::create(b, ValueRange{end, next, with(Function::Lt, end, total)});

  b.setInsertionPoint(dot);
  Exprs index(1), axes = axesOf(sizesOf(dot));
  for (size_t axis = 0, dim = 0; axis < sizes.size(); ++axis)
    if (rowAxes >> axis & 1)
      index.front() = index.front() * sizes[axis] + axes[dim++];
    else if (kept >> axis & 1)
      index.push_back(axes[dim++]);
  return b.reindex(loop.getResult(1), sizesOf(dot), index);
}

namespace {
struct GroupProducts : impl::GroupProductsBase<GroupProducts> {
  using Base::Base;

  void group(mlir::func::FuncOp function) {
    SmallVector<DotOp> dots;
    function.walk([&](DotOp dot) { dots.push_back(dot); });
    llvm::DenseSet<Value> constants = findConstants(function);
    SizeTable table = SizeTable::of(function);
    size_t before = table.symbols.size();
    for (DotOp dot : dots)
      for (unsigned side : {1, 0}) {
        Mixture mixture(dot, side);
        if (!mixture.isValid() || constants.contains(dot) ||
            !((packs && constants.contains(mixture.tables.front())) ||
              mixture.countRows().hint() >= minRows * mixture.experts.hint()))
          continue;
        dot.replaceAllUsesWith(mixture.build(table));
        break;
      }
    if (table.symbols.size() == before)
      return;
    table.write(function);
    function.walk([](mlir::Block *block) { eraseDeadOps(*block); });
  }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      group(function);
  }
};
} // namespace
