//===- Alignment.cpp - Common axes for two nests --------------------------===//

#include "Fusion/Alignment.h"

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
/// A part of an axis, which is the sum of its digits times their weights.
struct Digit {
  int64_t axis;
  Expr weight, extent;
  /// The common axis that it is, once it has a partner.
  std::optional<unsigned> common = std::nullopt;
};

struct Aligner {
  /// Pairs two digits, or the low part of the longer with the shorter.
  bool pair(size_t a, size_t b);
  /// Pairs digits that have the same stride in two accesses.
  void follow(const Access &first, const Access &second);
  /// Pairs what is left, innermost first.
  bool pairTheRest();

  std::array<SmallVector<Digit>, 2> digits;
  Exprs extents;
};
} // namespace

bool Aligner::pair(size_t a, size_t b) {
  Expr x = digits[0][a].extent, y = digits[1][b].extent;
  Expr shared = x == y || provablyDivides(x, y) ? x : y;
  if (!provablyDivides(shared, x))
    return false;
  for (auto [list, k] : {std::pair{&digits[0], a}, std::pair{&digits[1], b}}) {
    Digit whole = (*list)[k];
    (*list)[k] = {whole.axis, whole.weight, shared, extents.size()};
    if (whole.extent != shared)
      list->insert(list->begin() + k, {whole.axis, whole.weight * shared,
                                       floorDiv(whole.extent, shared)});
  }
  extents.push_back(shared);
  return true;
}

void Aligner::follow(const Access &first, const Access &second) {
  auto strideOf = [](const Digit &digit, const Access &access) -> Expr {
    if (digit.common)
      return 0;
    return access.index().strideOf(digit.axis).value_or(0) * digit.weight;
  };
  auto pairOne = [&] {
    for (auto [a, x] : llvm::enumerate(digits[0]))
      if (Expr stride = strideOf(x, first); stride != 0)
        for (auto [b, y] : llvm::enumerate(digits[1]))
          if (strideOf(y, second) == stride && pair(a, b))
            return true;
    return false;
  };
  while (pairOne())
    ;
}

bool Aligner::pairTheRest() {
  auto lastUnpaired = [](ArrayRef<Digit> list) -> std::optional<size_t> {
    for (size_t k = list.size(); k-- > 0;)
      if (!list[k].common)
        return k;
    return std::nullopt;
  };
  for (;;) {
    std::optional<size_t> a = lastUnpaired(digits[0]),
                          b = lastUnpaired(digits[1]);
    if (!a || !b)
      return true;
    if (!pair(*a, *b))
      return false;
  }
}

std::optional<Alignment> kernel::align(const Analysis &first,
                                       const Analysis &second) {
  Aligner aligner;
  for (auto [list, nest] :
       llvm::zip(aligner.digits, std::array{&first, &second}))
    for (auto [axis, extent] : llvm::enumerate(nest->extents))
      list.push_back({static_cast<int64_t>(axis), 1, extent});

  // Buffers that are written must line up; those that are only read had better.
  for (bool written : {true, false})
    for (const Access &a : first.accesses)
      for (const Access &b : second.accesses)
        if (a.buffer == b.buffer && (a.isStore || b.isStore) == written)
          aligner.follow(a, b);
  if (!aligner.pairTheRest())
    return std::nullopt;

  Alignment result{.extents = std::move(aligner.extents)};
  for (auto [list, positions, extra] :
       llvm::zip(aligner.digits, result.positions, result.extra))
    for (Digit &digit : list) {
      if (!digit.common) {
        digit.common = result.extents.size();
        extra |= only(*digit.common);
        result.extents.push_back(digit.extent);
      }
      positions.resize(digit.axis + 1);
      positions.back() +=
          Expr::axis(*digit.common, digit.extent) * digit.weight;
    }
  return result;
}
