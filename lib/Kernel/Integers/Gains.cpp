//===- Gains.cpp - How far an image exceeds the calibrated range ----------===//

#include "Integers/Gains.h"
#include "Integers/Elementwise.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::prims;

/// The tensor's dimension that is indexed by just this axis, and is as long.
static std::optional<int64_t> findDim(Value tensor, ArrayRef<Expr> index,
                                      int64_t axis, const Expr &extent) {
  int64_t dim = llvm::find(index, Expr::axis(axis, extent)) - index.begin();
  if (dim == std::ssize(index) || sizesOf(tensor)[dim] != extent)
    return std::nullopt;
  return dim;
}

Value Gains::inherit(Builder &b, Value tensor, int64_t dim) {
  Source source = Source::of(tensor);
  std::optional<int64_t> own =
      dim == oneImage
          ? oneImage
          : findDim(source.tensor, source.index, dim, sizesOf(tensor)[dim]);
  if (!own)
    return nullptr;
  if (auto found = known.find({source.tensor, *own}); found != known.end())
    return found->second;
  auto op = source.tensor.getDefiningOp<ElementwiseOp>();
  using enum Function;
  // What has an upper bound, as after ReLU6, does not grow with the image.
  if (!op || !llvm::is_contained({Add, Sub, Mul, Maximum}, op.getFunction()))
    return nullptr;
  Value gains;
  for (Value operand : op->getOperands()) {
    // At a symbolic size, a broadcast or a `full` is not among the constants.
    if (Value small = Source::of(operand).tensor;
        constants.contains(small) || small.getDefiningOp<FullOp>())
      continue;
    Value more = inherit(b, operand, *own);
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(op);
    gains = more && gains && more != gains
                ? b.elementwise(Maximum, {gains, more})
                : more;
    if (!gains)
      break;
  }
  return known[{source.tensor, *own}] = gains;
}

Value Gains::of(DotOp dot, const Unfolded &operand) {
  Expr images = sizesOf(dot.getLhs()).front();
  std::optional<int64_t> dim =
      images == 1 ? oneImage
                  : findDim(operand.tensor, operand.index, 0, images);
  if (!dim || llvm::is_contained(dot.getDims(), 0))
    return nullptr;
  Builder b(dot);
  if (Value gains = inherit(b, operand.tensor, *dim))
    return gains;
  auto others =
      llvm::filter_to_vector(llvm::seq(std::ssize(operand.index)),
                             [&](int64_t other) { return other != *dim; });
  Value peaks =
      b.reshape(b.reduce(Combiner::Max, operand.tensor, others), images);
  return nanIfInfinite(b, withNumber(b, Function::Maximum, peaks, 1.0));
}
