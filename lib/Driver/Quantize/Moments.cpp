//===- Moments.cpp - Statistics of a weight's inputs ----------------------===//

#include "Quantize/Moments.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <Eigen/Core>

using namespace thunderc;
using Eigen::ArrayXf;
using llvm::ArrayRef;

/// Moments take the square of this in memory, and its cube in time.
static constexpr int64_t maxBlock = 2048;

Moments::Moments(int64_t channels) : block(std::min(channels, maxBlock)) {
  while (channels % block != 0)
    --block;
}

void Moments::addSums(ArrayRef<float> more) {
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
    addSums(*other.sums);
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
  // An error that is uniform over a step has a variance of step^2 / 12.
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
