//===- Requirements.h - What a schedule needs of its nest -------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_IR_REQUIREMENTS_H
#define THUNDERC_KERNEL_IR_REQUIREMENTS_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// A condition, and the words that follow "needs" if it does not hold.
using Requirement = std::pair<bool, StringRef>;

inline StringRef firstUnmet(std::initializer_list<Requirement> requirements) {
  for (auto [holds, words] : requirements)
    if (!holds)
      return words;
  return {};
}

inline bool isWithin(int64_t value, int64_t min, int64_t max) {
  return value >= min && value <= max;
}

inline bool isPowerOf2UpTo(int64_t value, int64_t max) {
  return value <= max && llvm::isPowerOf2_64(value) && value > 0;
}

// Each target has these shapes of loops.
Requirement needPointwise(const Analysis &nest);
Requirement needTranspose(const Analysis &nest, Schedule schedule);
Requirement needRows(const Analysis &nest, Schedule schedule);
Requirement needColumns(const Analysis &nest, Schedule schedule);
Requirement needRowsAndColumns(const Analysis &nest, Schedule schedule);
Requirement needScan(const Analysis &nest);
Requirement needScatter(const Analysis &nest, Schedule schedule);

StringRef findUnmet(RegisterTileAttr tile, const Analysis &nest);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_IR_REQUIREMENTS_H
