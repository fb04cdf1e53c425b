//===- Feedback.cpp - Compensating for rounding errors --------------------===//

#include "Quantize/Feedback.h"
#include "Quantize/Levels.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

// The order of Eigen's sums would otherwise follow this machine's caches.
#define EIGEN_NO_CPUID
#include <Eigen/Cholesky>

using namespace thunderc;
using Eigen::ArrayXf;
using Eigen::Index;
using Eigen::MatrixXf;
using llvm::ArrayRef;

/// The rows, and then the columns, that are rounded together in cache.
static constexpr Index rowsAtOnce = 128, columnsAtOnce = 32;

namespace {
/// The channels of one block, the least important first. They are rounded from
/// the last, and an error in channel j moves each earlier k by `feedback(j, k)`
/// times as much.
struct Block {
  Block(Eigen::Map<const MatrixXf> sums, double rows, Index first);

  std::vector<Index> channels;
  MatrixXf feedback;
};
} // namespace

Block::Block(Eigen::Map<const MatrixXf> sums, double rows, Index first) {
  Index size = sums.rows();
  llvm::append_range(channels, llvm::seq(size));
  llvm::stable_sort(channels,
                    [&](Index a, Index b) { return sums(a, a) < sums(b, b); });
  feedback = sums(channels, channels);
  for (Index &channel : channels)
    channel += first;
  // A few rows show correlations by chance, and leave the matrix singular. A
  // larger diagonal guards against both.
  constexpr float distrust = 0.2, damping = 0.01;
  float typical = feedback(size / 2, size / 2);
  feedback.diagonal() *= 1.01F + distrust * static_cast<float>(size / rows);
  feedback.diagonal().array() += damping * typical;
  Eigen::LLT<Eigen::Ref<MatrixXf>> cholesky(feedback);
  ArrayXf pivots = feedback.diagonal();
  feedback.array().rowwise() /= pivots.transpose();
  if (cholesky.info() != Eigen::Success || !feedback.allFinite())
    feedback.setZero();
}

static void roundBlock(ArrayRef<float> matrix, Index columns,
                       const Block &block, Index firstRow, Index rows,
                       Rounded &rounded) {
  Index size = std::ssize(block.channels);
  auto placeOf = [&](Index row, Index k) {
    return (firstRow + row) * columns + block.channels[k];
  };
  // A column holds the values until it is rounded, and then their errors.
  MatrixXf errors(rows, size), scales(rows, size);
  for (Index row : llvm::seq(rows))
    for (Index k : llvm::seq(size)) {
      errors(row, k) = matrix[placeOf(row, k)];
      scales(row, k) =
          fromBF16(rounded.scales[placeOf(row, k) / rounded.group]);
    }
  MatrixXf targets;
  ArrayXf levels;
  for (Index end = size; end > 0; end -= columnsAtOnce) {
    Index begin = std::max<Index>(end - columnsAtOnce, 0), count = end - begin;
    targets = errors.middleCols(begin, count);
    targets.noalias() += errors.rightCols(size - end) *
                         block.feedback.block(end, begin, size - end, count);
    for (Index k : llvm::reverse(llvm::seq(begin, end))) {
      auto scale = scales.col(k).array();
      levels =
          toLevels(targets.col(k - begin).array() * scale.unaryExpr(&inverseOf),
                   rounded.bits);
      errors.col(k).array() -= levels * scale;
      for (Index row : llvm::seq(rows))
        rounded.codes[placeOf(row, k)] = static_cast<int8_t>(levels[row]);
      for (Index earlier : llvm::seq(begin, k))
        targets.col(earlier - begin) +=
            errors.col(k) * block.feedback(k, earlier);
    }
  }
}

void thunderc::roundWithFeedback(ArrayRef<float> matrix, int64_t columns,
                                 const Moments &moments, Rounded &rounded) {
  Index rows = std::ssize(matrix) / columns;
  for (Index first = 0; first < columns; first += moments.block) {
    // The columns of each tap start again at the first block.
    const float *sums =
        &(*moments.sums)[first * moments.block % std::ssize(*moments.sums)];
    Block block(MatrixXf::Map(sums, moments.block, moments.block), moments.rows,
                first);
    for (Index row = 0; row < rows; row += rowsAtOnce)
      roundBlock(matrix, columns, block, row, std::min(rowsAtOnce, rows - row),
                 rounded);
  }
}
