//===- Rounding.cpp - From a matrix of floats to codes --------------------===//

#include "Quantize/Rounding.h"
#include "Quantize/Feedback.h"
#include "Quantize/Levels.h"
#include "Quantize/Runs.h"

#include "llvm/ADT/Sequence.h"

#include <Eigen/Core>

using namespace thunderc;
using Eigen::ArrayXf;
using Eigen::Index;
using llvm::ArrayRef;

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
  Index size = std::ssize(matrix);
  Rounded rounded{bits, group, std::vector<int8_t>(size),
                  std::vector<uint16_t>(size / group)};
  ArrayXf importance = importanceOf(moments, columns), levels;
  double error = 0, norm = 0;
  for (Index first = 0; first < size; first += group) {
    auto values = ArrayXf::Map(&matrix[first], group);
    auto weights = importance.segment(first % columns, group);
    uint16_t &stored = rounded.scales[first / group];
    stored = wantsLightRuns
                 ? toBF16(scaleForLightRuns(matrix.slice(first, group)))
                 : chooseScale(values, weights, bits);
    float scale = fromBF16(stored);
    levels = toLevels(values * inverseOf(scale), bits);
    Eigen::ArrayX<int8_t>::Map(&rounded.codes[first], group) =
        levels.cast<int8_t>();
    error += (weights * (values - levels * scale).square()).sum();
    norm += (weights * values.square()).sum();
  }
  rounded.error = norm > 0 ? std::sqrt(error / norm) : 0;

  if (moments.rows > 0)
    roundWithFeedback(matrix, columns, moments, rounded);
  for (Index first = 0; wantsLightRuns && first < size; first += group)
    lightenRuns(matrix.slice(first, group),
                fromBF16(rounded.scales[first / group]),
                {&rounded.codes[first], static_cast<size_t>(group)});
  return rounded;
}
