//===- Runs.cpp - Codes whose sums fit in 16 bits -------------------------===//

#include "Quantize/Runs.h"

#include "thunderc/Kernel/DotInstructions.h"

using namespace thunderc;
using kernel::maxRunSum;
using kernel::runTerms;
using llvm::ArrayRef;

namespace {
/// The terms of one sign that go to one sum of a run.
struct Side {
  template <typename T>
  float sumOf(ArrayRef<T> values) const {
    float sum = 0;
    for (size_t place : places)
      sum += std::max<float>(sign * values[place], 0);
    return sum;
  }

  std::array<size_t, runTerms / 2> places;
  int sign;
};
} // namespace

static void forEachSide(size_t size, auto visit) {
  for (size_t first = 0; first < size; first += runTerms)
    for (size_t half : {0, 2}) {
      Side side;
      for (size_t k = 0; k < side.places.size(); ++k)
        side.places[k] = first + k / 2 * 4 + half + k % 2;
      for (int sign : {1, -1}) {
        side.sign = sign;
        visit(side);
      }
    }
}

template <typename T>
static float findLargestSum(ArrayRef<T> values) {
  float largest = 0;
  forEachSide(values.size(), [&](const Side &side) {
    largest = std::max(largest, side.sumOf(values));
  });
  return largest;
}

float thunderc::scaleForLightRuns(ArrayRef<float> values) {
  return findLargestSum(values) / maxRunSum;
}

void thunderc::lightenRuns(ArrayRef<float> values, float scale,
                           llvm::MutableArrayRef<int8_t> codes) {
  forEachSide(codes.size(), [&](const Side &side) {
    auto excess = [&](size_t k) {
      return std::pair(side.sign * codes[k] > 0,
                       side.sign * (codes[k] * scale - values[k]));
    };
    while (side.sumOf<int8_t>(codes) > maxRunSum)
      codes[std::ranges::max(side.places, {}, excess)] -= side.sign;
  });
}

bool thunderc::hasLightRuns(ArrayRef<int8_t> codes) {
  return findLargestSum(codes) <= maxRunSum;
}
