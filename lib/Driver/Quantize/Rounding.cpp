//===- Rounding.cpp - From a matrix of floats to codes --------------------===//

#include "Quantize/Rounding.h"
#include "Quantize/Runs.h"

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

/// Moments take the square of this in memory, and its cube in time.
static constexpr int64_t maxBlock = 2048;
/// The rows, and then the columns, that are rounded together in cache.
static constexpr Index rowsAtOnce = 128, columnsAtOnce = 32;

Moments::Moments(int64_t channels) : block(std::min(channels, maxBlock)) {
  while (channels % block != 0)
    --block;
}

void Moments::add(ArrayRef<float> more) {
  // Copy on write.
  if (sums.use_count() != 1)
    sums = sums ? std::make_shared<std::vector<float>>(*sums)
                : std::make_shared<std::vector<float>>(more.size());
  ArrayXf::Map(sums->data(), std::ssize(more)) +=
      ArrayXf::Map(more.data(), std::ssize(more));
}

void Moments::addPeaks(ArrayRef<float> more) {
  peaks.resize(more.size());
  for (auto [peak, value] : llvm::zip_equal(peaks, more))
    peak = std::max(peak, value);
}

void Moments::merge(const Moments &other) {
  if (!sums) {
    *this = other;
  } else if (other.sums) {
    add(*other.sums);
    addPeaks(other.peaks);
    rows += other.rows;
    spans += other.spans;
  }
}

bool Moments::isFinite() const {
  return !sums || ArrayXf::Map(sums->data(), std::ssize(*sums)).allFinite();
}

float Moments::squaresOf(int64_t column) const {
  return (*sums)[(column * block + column % block) % std::ssize(*sums)];
}

double Moments::errorInBytes() const {
  double squares = 0;
  for (int64_t channel : llvm::seq(std::ssize(peaks)))
    squares += squaresOf(channel);
  // An error is spread evenly over a step.
  return std::sqrt(spans / 12 * static_cast<double>(peaks.size()) / squares) /
         UINT8_MAX;
}

Moments Moments::times(ArrayRef<float> factors) const {
  Moments scaled = *this;
  scaled.sums = std::make_shared<std::vector<float>>(*sums);
  for (int64_t k : llvm::seq(std::ssize(factors)))
    ArrayXf::Map(&(*scaled.sums)[k * block], block) *=
        factors[k] * ArrayXf::Map(&factors[k - k % block], block);
  return scaled;
}

/// Adding and subtracting this rounds to a whole number, on any x86.
static constexpr float rounder = 0x1.8p23F;

static auto toLevels(const auto &scaled, int bits) {
  float highest = bits == 4 ? 7 : 127, lowest = bits == 4 ? -8 : -127;
  return (scaled.max(lowest).min(highest) + rounder) - rounder;
}

/// Away from zero, so that the largest value still has a level.
static uint16_t toBF16(float scale) {
  return (std::bit_cast<uint32_t>(scale) + 0xffff) >> 16;
}

static float fromBF16(uint16_t scale) {
  return std::bit_cast<float>(uint32_t{scale} << 16);
}

static float inverseOf(float scale) {
  return std::abs(scale) < std::numeric_limits<float>::min() ? 0 : 1 / scale;
}

/// For 4 bits, the value furthest from 0 goes to about -8, which has no
/// positive twin. Of several such scales, the one with the least error wins.
static uint16_t chooseScale(Eigen::Map<const ArrayXf> values,
                            Eigen::Ref<const ArrayXf> importance, int bits) {
  float high = values.maxCoeff(), low = values.minCoeff();
  float extreme = high > -low ? high : low;
  if (bits == 8 || inverseOf(extreme / 8) == 0)
    return toBF16(std::abs(extreme) / 127);
  thread_local ArrayXf unit, weighted, levels;
  unit = values / extreme;
  weighted = importance * unit;
  float best = -0.125F, bestFit = 0;
  for (float level : {8.F, 7.F, 7.4F, 7.7F, 8.3F, 8.6F, 9.F}) {
    levels = toLevels(unit * -level, bits);
    float along = (weighted * levels).sum();
    float scale = along / (importance * levels.square()).sum();
    if (along * scale > bestFit)
      std::tie(best, bestFit) = std::pair(scale, along * scale);
  }
  return toBF16(best * extreme);
}

int64_t thunderc::chooseGroup(ArrayRef<float> matrix, int64_t columns) {
  // Groups make a product about 5% slower, and the weights 3% larger.
  constexpr double minGain = 2;
  int64_t group = 64;
  if (columns % group != 0)
    group = 32;
  if (columns % group != 0)
    return columns;
  // The squared error is in proportion to the square of the scale.
  auto error = [&](int64_t size) {
    return Eigen::ArrayXXf::Map(matrix.data(), size, std::ssize(matrix) / size)
        .abs()
        .colwise()
        .maxCoeff()
        .cast<double>()
        .square()
        .mean();
  };
  return error(columns) > minGain * error(group) ? group : columns;
}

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
  // Few rows show chance correlations, and leave the matrix singular.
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

static void roundWithFeedback(ArrayRef<float> matrix, Index columns,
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

/// The mean square of each channel's input, relative to that of all.
static ArrayXf importanceOf(const Moments &moments, Index columns) {
  ArrayXf importance = ArrayXf::Zero(columns);
  for (Index channel : llvm::seq(moments.sums ? columns : 0))
    importance[channel] = moments.squaresOf(channel);
  constexpr float floor = 0.01;
  return importance * inverseOf(importance.mean()) + floor;
}

Rounded thunderc::roundMatrix(ArrayRef<float> matrix, int64_t columns, int bits,
                              int64_t group, const Moments &moments,
                              bool wantsLightRuns) {
  Index size = std::ssize(matrix), rows = size / columns;
  Rounded rounded{bits, group, std::vector<int8_t>(size),
                  std::vector<uint16_t>(size / group)};
  ArrayXf importance = importanceOf(moments, columns), levels;
  double error = 0, norm = 0;
  for (Index first = 0; first < size; first += group) {
    auto values = ArrayXf::Map(&matrix[first], group);
    auto weights = importance.segment(first % columns, group);
    float scale =
        fromBF16(rounded.scales[first / group] =
                     wantsLightRuns
                         ? toBF16(scaleForLightRuns(matrix.slice(first, group)))
                         : chooseScale(values, weights, bits));
    levels = toLevels(values * inverseOf(scale), bits);
    Eigen::ArrayX<int8_t>::Map(&rounded.codes[first], group) =
        levels.cast<int8_t>();
    error += (weights * (values - levels * scale).square()).sum();
    norm += (weights * values.square()).sum();
  }
  rounded.isForBytes = wantsLightRuns;
  rounded.error = norm > 0 ? std::sqrt(error / norm) : 0;

  for (Index first = 0; moments.rows > 0 && first < columns;
       first += moments.block) {
    const float *sums =
        &(*moments.sums)[first * moments.block % std::ssize(*moments.sums)];
    Block block(MatrixXf::Map(sums, moments.block, moments.block), moments.rows,
                first);
    for (Index row = 0; row < rows; row += rowsAtOnce)
      roundWithFeedback(matrix, columns, block, row,
                        std::min(rowsAtOnce, rows - row), rounded);
  }
  for (Index first = 0; wantsLightRuns && first < size; first += group)
    lightenRuns(matrix.slice(first, group),
                fromBF16(rounded.scales[first / group]),
                {&rounded.codes[first], static_cast<size_t>(group)});
  return rounded;
}
