//===- Matrices.cpp - The weights that are worth quantising ---------------===//

#include "Quantize/Matrices.h"
#include "Quantize/Operands.h"
#include "Weights/Values.h"

using namespace thunderc;
using namespace thunderc::prims;

/// With fewer, the scales would take much of what the codes save.
static constexpr int64_t minColumns = 16;

/// How a site reads its weight, if that is by rows.
static std::optional<Matrix> matrixOf(mlir::OpOperand &operand,
                                      const Source &source) {
  ArrayRef<Expr> sizes = sizesOf(operand.get()), own = sizesOf(source.tensor);
  auto dot = dyn_cast<DotOp>(operand.getOwner());
  SmallVector<int64_t> summed(dot ? dot.getDims()
                                  : ArrayRef<int64_t>(std::ssize(sizes) - 1));
  if (summed.empty())
    return std::nullopt;
  int64_t channel = *std::ranges::max_element(
      summed, {}, [&](int64_t axis) { return sizes[axis].hint(); });
  Matrix matrix{source.tensor.getDefiningOp<WeightOp>(), {}, 1, 1, false};
  SmallVector<int64_t> taps, channels;
  for (auto [dim, position] : llvm::enumerate(source.index)) {
    bool isSummed = llvm::any_of(
        summed, [&](int64_t axis) { return position.usesAxis(axis); });
    (position.usesAxis(channel) ? channels
     : isSummed                 ? taps
                                : matrix.order)
        .push_back(static_cast<int64_t>(dim));
    (isSummed ? matrix.columns : matrix.rows) *= own[dim].hint();
  }
  if (channels.size() != 1 || matrix.columns < minColumns)
    return std::nullopt;
  matrix.order.append(taps);
  matrix.order.append(channels);
  matrix.hasTaps = !taps.empty();
  matrix.sites.push_back({&operand, source, channel});
  return matrix;
}

/// A table that is only looked up in is an embedding if it was learned and has
/// rows. A buffer or a constant holds exact values, such as rotary angles.
static bool isExactTable(const Matrix &matrix) {
  StringRef name = WeightOp(matrix.weight).getName();
  return llvm::none_of(matrix.sites,
                       [](const Site &site) {
                         return isa<DotOp>(site.operand->getOwner());
                       }) &&
         (matrix.rows == 1 || name.starts_with("b_") || name.starts_with("c_"));
}

std::vector<Matrix> thunderc::findMatrices(mlir::ModuleOp module) {
  std::vector<Matrix> matrices;
  llvm::StringMap<size_t> places;
  forEachConstantOperand(module, [&](mlir::OpOperand &operand,
                                     const Source &source) {
    auto weight = source.tensor.getDefiningOp<WeightOp>();
    std::optional<Matrix> matrix =
        weight ? matrixOf(operand, source) : std::nullopt;
    if (!matrix)
      return;
    auto [place, isNew] = places.try_emplace(weight.getName(), matrices.size());
    if (isNew)
      matrices.push_back(std::move(*matrix));
    else
      matrices[place->second].sites.append(matrix->sites);
  });
  llvm::erase_if(matrices, isExactTable);
  return matrices;
}

std::unique_ptr<float[]> Matrix::load(const WeightMatches &weights) const {
  const StoredTensor &tensor = tensorOf(weight, weights);
  std::unique_ptr<float[]> stored = widen(tensor);
  if (llvm::is_sorted(order))
    return stored;
  auto ordered = std::make_unique_for_overwrite<float[]>(rows * columns);
  Exprs strides = contiguousStrides(sizesOf(WeightOp(weight)));
  float *next = ordered.get();
  auto copy = [&](auto &self, ArrayRef<int64_t> dims,
                  const float *from) -> void {
    int64_t stride = strides[dims.front()].hint();
    for (int64_t k : llvm::seq(tensor.shape[dims.front()]))
      if (dims.size() == 1)
        *next++ = from[k * stride];
      else
        self(self, dims.drop_front(), from + k * stride);
  };
  copy(copy, order, stored.get());
  return ordered;
}
