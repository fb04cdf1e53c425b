//===- Images.cpp - A convolution's input and its channels ----------------===//

#include "Quantize/Images.h"

#include "thunderc/Kernel/Calibrated.h"
#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Kernel/Product.h"

#include <Eigen/Core>

using namespace thunderc;
using namespace thunderc::prims;
using Eigen::ArrayXd;

std::optional<Image> Image::of(const Site &site, const Matrix &matrix) {
  auto dot = dyn_cast<DotOp>(site.operand->getOwner());
  if (!dot || dot.getKind() != DotKind::Convolution ||
      dtypeOf(dot) != DType::F32)
    return std::nullopt;
  mlir::OpOperand &other =
      dot->getOpOperand(1 - site.operand->getOperandNumber());
  Source padded = Source::of(other.get());
  Expr channel = Expr::axis(site.channel, matrix.channels());
  Image image{&other, padded, padded.tensor,
              llvm::find(padded.index, channel) - padded.index.begin()};
  if (site.source.index[matrix.order.back()] != channel ||
      image.dim == std::ssize(padded.index) ||
      sizesOf(padded.tensor)[image.dim] != matrix.channels())
    return std::nullopt;
  if (auto pad = padded.tensor.getDefiningOp<PadOp>();
      pad && kernel::isZero(pad.getValue()) && pad.getLow()[image.dim] == 0 &&
      pad.getHigh()[image.dim] == 0 && pad.getInterior()[image.dim] == 0)
    image.tensor = pad.getInput();
  return image;
}

void Image::multiply(Builder &b, Value factors) const {
  Value product = b.elementwise(
      Function::Mul, {tensor, b.broadcastInDim(factors, sizesOf(tensor), dim)});
  if (tensor != padded.tensor) {
    Operation *pad = b.OpBuilder::clone(*padded.tensor.getDefiningOp());
    pad->setOperand(0, product);
    product = pad->getResult(0);
  }
  operand->set(b.reindex(product, sizesOf(operand->get()), padded.index));
  operand->getOwner()->setAttr(kernel::calibratedAttrName, b.getUnitAttr());
}

/// Whether no element is negative, but for the -inf that pads a max pool.
static bool isNeverNegative(Value tensor, int depth = 8) {
  Operation *op = Source::of(tensor).tensor.getDefiningOp();
  if (!op || depth == 0 || !is(dtypeOf(tensor), Floats))
    return false;
  auto holds = [&](Value operand) {
    return isNeverNegative(operand, depth - 1);
  };
  if (auto full = dyn_cast<FullOp>(op))
    return cast<mlir::FloatAttr>(full.getValue()).getValueAsDouble() >= 0;
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    auto pad = Source::of(reduce.getInput()).tensor.getDefiningOp<PadOp>();
    auto fill = pad ? Source::of(pad.getValue()).tensor.getDefiningOp<FullOp>()
                    : nullptr;
    bool isPool =
        fill && reduce.getCombiner() == Combiner::Max &&
        cast<mlir::FloatAttr>(fill.getValue()).getValue().isInfinity();
    return holds(isPool ? pad.getInput() : reduce.getInput());
  }
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  using enum Function;
  if (elementwise && elementwise.getFunction() == Maximum)
    return llvm::any_of(op->getOperands(), holds);
  return (elementwise ? llvm::is_contained({Add, Mul, Minimum},
                                           elementwise.getFunction())
                      : isa<CatOp, PadOp, ConvertOp>(op)) &&
         llvm::all_of(op->getOperands(), holds);
}

bool thunderc::suitsFixedScales(const Matrix &matrix) {
  return matrix.channels() % kernel::runTerms == 0 &&
         llvm::all_of(matrix.sites, [&](const Site &site) {
           std::optional<Image> image = Image::of(site, matrix);
           return image && isNeverNegative(image->tensor);
         });
}

std::vector<float> thunderc::chooseFactors(const Matrix &matrix,
                                           ArrayRef<float> values) {
  // A channel that is near 0 on the samples may be larger on other images, so
  // its factor is limited.
  constexpr double floor = 0.03;
  int64_t channels = matrix.channels();
  if (matrix.moments.peaks.empty())
    return {};
  ArrayXd ofImages(channels), ofWeight = ArrayXd::Zero(channels);
  for (int64_t channel : llvm::seq(channels))
    ofImages[channel] = matrix.moments.squaresOf(channel);
  // Each row has a scale of its own, so all count alike.
  for (int64_t row : llvm::seq(matrix.rows)) {
    ArrayXd squares = Eigen::ArrayXXf::Map(&values[row * matrix.columns],
                                           channels, matrix.columns / channels)
                          .cast<double>()
                          .square()
                          .rowwise()
                          .sum();
    if (double sum = squares.sum(); sum > 0)
      ofWeight += squares / sum;
  }
  ArrayXd factors = ((ofWeight / ofWeight.mean() + floor) /
                     (ofImages / ofImages.mean() + floor))
                        .sqrt()
                        .sqrt();
  factors /=
      (factors * Eigen::ArrayXf::Map(matrix.moments.peaks.data(), channels)
                     .cast<double>())
          .maxCoeff();
  if (!(factors > 0x1p-30 && factors < 0x1p30).all())
    return {};
  return {factors.begin(), factors.end()};
}
