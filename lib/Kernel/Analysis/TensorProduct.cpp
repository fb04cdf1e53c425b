//===- TensorProduct.cpp - A nest, read as tensor cores do ----------------===//

#include "thunderc/Kernel/TensorProduct.h"
#include "thunderc/Kernel/Product.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::kernel;
using prims::dtypeOf;

/// A gate and what it gates. More leave each too few columns in a tile.
static constexpr size_t maxSums = 2;

const MmaKind *MmaKind::of(DType factor) {
  static constexpr MmaKind kinds[] = {
      {DType::BF16, DType::F32, "bf16", "f32"},
      {DType::F16, DType::F32, "f16", "f32"},
      {DType::F32, DType::F32, "tf32", "f32"},
      {DType::I8, DType::I32, "s8", "s32"},
  };
  const MmaKind *found = std::ranges::find(kinds, factor, &MmaKind::factor);
  return found == std::end(kinds) ? nullptr : found;
}

/// Looks through padding with zeros, and through a widening from `dtype`.
static std::optional<Factor> factorOf(Value operand, DType dtype) {
  Factor factor{operand, operand, {}};
  for (;;) {
    Operation *op = factor.narrow.getDefiningOp();
    if (isPadding(op)) {
      factor.conditions.push_back(op->getOperand(0));
      factor.narrow = op->getOperand(1);
    } else if (dtypeOf(factor.narrow) == dtype) {
      return factor;
    } else if (isa<prims::ConvertOp>(op) &&
               dtypeOf(op->getOperand(0)) == dtype) {
      factor.narrow = op->getOperand(0);
    } else {
      return std::nullopt;
    }
  }
}

/// The narrowest kind that holds all the operands.
static bool findFactors(TensorProduct &product, ArrayRef<Value> operands) {
  ArrayRef<ReduceOp> dots = product.nest->reductions;
  for (DType dtype : {DType::I8, DType::BF16, DType::F16, DType::F32}) {
    product.kind = MmaKind::of(dtype);
    product.factors.clear();
    for (Value operand : operands)
      if (std::optional<Factor> factor = factorOf(operand, dtype))
        product.factors.push_back(*factor);
    if (product.factors.size() == operands.size() &&
        llvm::all_of(dots, [&](ReduceOp dot) {
          return dtypeOf(dot) == product.kind->sum &&
                 (dtype != DType::F32 || dot.getRelaxed());
        }))
      return true;
  }
  return false;
}

/// Outermost first. An axis along which it stands still counts as far out.
static SmallVector<int64_t> inOrderOf(IndexedOp op, AxisSet axes) {
  SmallVector<int64_t> order = listOf(axes);
  auto distance = [&](int64_t axis) {
    int64_t stride = op ? op.getIndex().strideOf(axis).value_or(0).hint() : 0;
    return stride == 0 ? Range::highest : std::abs(stride);
  };
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(distance(a), b) > std::pair(distance(b), a);
  });
  return order;
}

std::optional<TensorProduct> TensorProduct::of(const Analysis &nest,
                                               GpuAttr gpu) {
  AxisSet reduced = nest.reducedAxes(), kept = nest.allAxes() & ~reduced;
  if (!gpu.hasTensorCores() || nest.reductions.empty() ||
      nest.reductions.size() > maxSums || nest.stores.empty() ||
      nest.isOrdered() || llvm::any_of(nest.stores, [&](StoreOp op) {
        return nest.axesOf(op) != kept;
      }))
    return std::nullopt;

  StoreOp store = nest.stores.front();
  SmallVector<Value, 3> operands;
  AxisSet rows = 0, columns = 0;
  for (ReduceOp dot : nest.reductions) {
    Value left = dot.getValue(), right = dot.getFactor();
    if (!right || setOf(dot.getAxes()) != reduced || nest.stageOf(dot) != 0)
      return std::nullopt;
    AxisSet ofLeft = kept & nest.axesOf(left) & ~nest.axesOf(right);
    AxisSet ofRight = kept & nest.axesOf(right) & ~nest.axesOf(left);
    if (ofLeft == 0 || ofRight == 0)
      return std::nullopt;
    if (contains(ofLeft, inOrderOf(store, ofLeft | ofRight).back())) {
      std::swap(left, right);
      std::swap(ofLeft, ofRight);
    }
    if (operands.empty())
      operands.push_back(left);
    else if (left != operands.front() || ofLeft != rows || ofRight != columns)
      return std::nullopt;
    operands.push_back(right);
    std::tie(rows, columns) = std::pair(ofLeft, ofRight);
  }

  TensorProduct product{.nest = &nest};
  if (!findFactors(product, operands))
    return std::nullopt;
  product.batch = listOf(kept & ~rows & ~columns);
  product.rows = inOrderOf(store, rows);
  product.columns = inOrderOf(store, columns);
  product.terms =
      inOrderOf(product.left().narrow.getDefiningOp<LoadOp>(), reduced);
  return product;
}

std::optional<TensorProduct> TensorProduct::readyOf(const Analysis &nest,
                                                    GpuAttr gpu) {
  std::optional<TensorProduct> product = of(nest, gpu);
  if (product && llvm::all_of(product->factors, [&](const Factor &factor) {
        return product->isReady(factor);
      }))
    return product;
  return std::nullopt;
}

bool TensorProduct::isReady(const Factor &factor) const {
  auto load = factor.narrow.getDefiningOp<LoadOp>();
  int64_t innermost = terms.back();
  if (!load || !load.getPositions().empty() ||
      load.getIndex().strideOf(innermost) != Expr(1))
    return false;
  Exprs start = axesOf(nest->extents);
  start[innermost] = 0;
  return provablyDivides(termsPerChunk(),
                         load.getIndex().substituteAxes(start)) &&
         llvm::none_of(factor.conditions, [&](Value condition) {
           return contains(nest->axesOf(condition), innermost);
         });
}

Expr TensorProduct::sizeOf(ArrayRef<int64_t> axes) const {
  return product(llvm::map_to_vector(
      axes, [&](int64_t axis) { return nest->extents[axis]; }));
}

Expr TensorProduct::countChunks() const {
  return sizeOf(ArrayRef(terms).drop_back()) *
         ceilDiv(nest->extents[terms.back()], termsPerChunk());
}

WarpGrid::WarpGrid(int64_t rows, int64_t width) : rows(rows), width(width) {
  // Hopper's instruction takes four warps and 64 rows. A smaller tile has too
  // few sums for four warps, which then take a quarter of each step's terms.
  int64_t warps = rows / 16;
  if (rows < 64) {
    alongTerms = 4;
    return;
  }
  // Squarish shares need the fewest loads for each multiplication.
  while (alongColumns * 2 < warps &&
         width / (alongColumns * 2) >= 16 * alongColumns)
    alongColumns *= 2;
  alongRows = warps / alongColumns;
}

int64_t WarpGrid::sharedBytes(int64_t stages) const {
  return std::max(stages * stageBytes(), alongTerms * rows * sumsPitch());
}
