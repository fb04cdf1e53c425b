//===- CallBlas.cpp - Contractions as calls of a matrix product -----------===//

#include "Analysis/Shapes.h"
#include "Builder/NestBuilder.h"
#include "Builder/Packing.h"
#include "Gpu/Schedules/Planners.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"

#include "thunderc/Prims/Ops.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_CALLBLAS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The axes that make up a matrix's batch, rows and columns.
using Groups = std::array<SmallVector<int64_t>, 3>;

static constexpr int64_t maxBlasSize = std::numeric_limits<int32_t>::max();

/// On an H100, cuBLAS beats our own tiles from so many multiplications on. With
/// many terms it does so earlier, even with the epilogue in another kernel.
static constexpr int64_t minPlainProducts = int64_t{1} << 32,
                         minLongProducts = int64_t{1} << 30,
                         minLongTerms = 3072;

static Expr sizeOf(NestOp nest, ArrayRef<int64_t> group) {
  Expr size = 1;
  for (int64_t axis : group)
    size *= nest.getExtents()[axis];
  return size;
}

/// The three strides, and what is left of the index.
static Exprs stridesOf(NestOp nest, const Placed &matrix,
                       const Groups &groups) {
  Exprs place;
  Expr rest = matrix.index;
  for (ArrayRef<int64_t> group : groups) {
    Expr stride =
        group.empty() ? 0 : matrix.index.strideOf(group.back()).value_or(0);
    place.push_back(stride);
    for (int64_t axis : llvm::reverse(group)) {
      rest += -stride * Expr::axis(axis, nest.getExtents()[axis]);
      stride *= nest.getExtents()[axis];
    }
  }
  place.push_back(rest);
  return place;
}

/// The same, if BLAS can address the elements so.
static std::optional<Exprs> placeOf(NestOp nest, const Placed &matrix,
                                    const Groups &groups) {
  Exprs place = stridesOf(nest, matrix, groups);
  auto isPlain = [&](int unit, int leading) {
    return place[unit] == 1 &&
           provablyLessEqual(sizeOf(nest, groups[unit]), place[leading]) &&
           !provablyLess(maxBlasSize, place[leading]);
  };
  bool isFixed = true;
  place.back().walk([&](const Atom &atom) {
    isFixed &= !atom.isVariable() || atom.kind == AtomKind::Symbol;
  });
  if (isFixed && provablyLessEqual(0, place[0]) &&
      (isPlain(1, 2) || isPlain(2, 1)) &&
      provablyIndexes(matrix.index, bufferType(matrix.buffer).getLength()))
    return place;
  return std::nullopt;
}

static SmallVector<int64_t> flatten(const Groups &groups) {
  return llvm::to_vector(
      llvm::concat<const int64_t>(groups[0], groups[1], groups[2]));
}

/// BLAS widens 16-bit operands itself, if both are.
static std::array<Value, 2> narrowOperands(ReduceOp dot) {
  auto lhs = dot.getValue().getDefiningOp<prims::ConvertOp>();
  auto rhs = dot.getFactor().getDefiningOp<prims::ConvertOp>();
  if (lhs && rhs && prims::dtypeOf(dot) == DType::F32 &&
      isHalf(prims::dtypeOf(lhs.getInput())) &&
      lhs.getInput().getType() == rhs.getInput().getType())
    return {lhs.getInput(), rhs.getInput()};
  return {dot.getValue(), dot.getFactor()};
}

/// BLAS rounds its sums to the operands' dtype too, if nothing needs them wide.
static Value roundedIfOnlySo(ReduceOp dot, DType dtype) {
  Operation *user = dot->hasOneUse() ? *dot->user_begin() : nullptr;
  auto rounding = dyn_cast_if_present<prims::ConvertOp>(user);
  return rounding && prims::dtypeOf(rounding) == dtype ? rounding.getResult()
                                                       : dot.getResult();
}

/// Whether BLAS would be faster than our own tiles, with the copies and the
/// epilogue that it needs beside it.
static bool isBetterInBlas(const TensorProduct &product) {
  const Analysis &nest = *product.nest;
  if (!is(product.kind->factor, Floats) || product.terms.size() != 1 ||
      nest.reductions.size() != 1 ||
      llvm::any_of(product.factors,
                   [](auto &factor) { return !factor.conditions.empty(); }))
    return false;
  StoreOp store = nest.stores.front();
  bool isPlain = nest.stores.size() == 1 &&
                 store.getValue() == roundedIfOnlySo(nest.reductions.front(),
                                                     product.kind->factor);
  int64_t products = nest.count(nest.allAxes());
  return nest.count(nest.reducedAxes()) >= minLongTerms
             ? products >= minLongProducts
             : isPlain && products >= minPlainProducts;
}

static void callBlas(NestOp nest) {
  Analysis analysis(nest);
  if (analysis.reductions.size() != 1)
    return;
  ReduceOp dot = analysis.reductions.front();
  auto [rows, columns] = freeAxes(analysis, dot);
  if (rows == 0 || columns == 0 || !is(prims::dtypeOf(dot), Floats))
    return;
  // The result's columns are the side that it has innermost.
  std::array<Value, 2> operands = narrowOperands(dot);
  if (contains(rows, inStoreOrder(analysis, rows | columns).back())) {
    std::swap(rows, columns);
    std::swap(operands[0], operands[1]);
  }
  AxisSet kept = analysis.axesOf(dot.getResult());
  auto batch = inStoreOrder(analysis, kept & ~rows & ~columns);
  auto m = inStoreOrder(analysis, rows), n = inStoreOrder(analysis, columns);
  auto k = listOf(analysis.reducedAxes());
  Exprs sizes{sizeOf(nest, batch), sizeOf(nest, m), sizeOf(nest, n),
              sizeOf(nest, k)};
  if (llvm::any_of(sizes, [](const Expr &size) {
        return provablyLess(maxBlasSize, size);
      }))
    return;

  // Only sizes that are plainly not negative make plain matrices.
  if (!llvm::all_of(analysis.extents, [](const Expr &extent) {
        return provablyLessEqual(0, extent);
      }))
    return;

  // An operand that is no plain matrix is made one: for a convolution, that
  // gathers the windows.
  const std::array<Groups, 3> groups{
      Groups{batch, m, k}, {batch, k, n}, {batch, m, n}};
  std::array<Placed, 3> matrices;
  for (auto [operand, matrix, axes] : llvm::zip(operands, matrices, groups)) {
    if (auto load = operand.getDefiningOp<LoadOp>())
      matrix = {load.getBuffer(), load.getIndex()};
    if (!matrix.buffer || !placeOf(nest, matrix, axes))
      matrix = pack(nest, operand, flatten(axes));
  }
  StoreOp store = analysis.stores.front();
  Placed &result = matrices[2] = {store.getBuffer(), store.getIndex()};
  std::optional<Exprs> place = placeOf(nest, result, groups[2]);
  Value sums = roundedIfOnlySo(dot, prims::dtypeOf(operands[0]));
  bool isDirect = analysis.stores.size() == 1 && store.getValue() == sums &&
                  place && (*place)[2] == 1;
  if (!isDirect)
    result = allocateOver(nest, prims::dtypeOf(sums), flatten(groups[2]));

  mlir::OpBuilder b(nest);
  Exprs parameters;
  for (auto [matrix, axes] : llvm::zip(matrices, groups))
    parameters.append(stridesOf(nest, matrix, axes));
  parameters.emplace_back(dot.getRelaxed());
  CallOp::create(b, nest.getLoc(), gemmCallee, sizes,
                 {matrices[0].buffer, matrices[1].buffer}, result.buffer,
                 parameters);
  if (isDirect)
    return nest.erase();

  // What is left rounds or rearranges the result, and fuses with its users.
  b.setInsertionPoint(dot);
  sums.replaceAllUsesWith(LoadOp::create(b, dot.getLoc(), sums.getType(),
                                         result.buffer, result.index, {}));
  eraseDeadOps(*nest.getBody());
  Exprs extents(analysis.extents);
  for (int64_t axis : k)
    extents[axis] = 1;
  collapseAxes(remapAxes(nest, extents, axesOf(extents)));
}

namespace {
struct CallBlas : impl::CallBlasBase<CallBlas> {
  using Base::Base;

  void runOnOperation() override {

    GpuAttr gpu = gpuOf(getOperation());
    getOperation().walk([&](NestOp nest) {
      Analysis analysis(nest);
      // What is constant is computed at compile time, on the CPU.
      if (fillsConstant(nest) || findFewRows(analysis, gpu) != 0)
        return;
      auto product = TensorProduct::readyOf(analysis, gpu);
      if (afterFusion ? product && isBetterInBlas(*product) : !product)
        callBlas(nest);
    });
  }
};
} // namespace
