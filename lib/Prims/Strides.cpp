//===- Strides.cpp - Eager PyTorch's stride rules -------------------------===//

#include "thunderc/Prims/Strides.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace thunderc;

using Order = SmallVector<int64_t>;

static bool less(const Expr &a, const Expr &b) { return a.hint() < b.hint(); }

static Order rowMajor(size_t rank) {
  return llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(rank)));
}

static Order channelsLast(size_t rank) {
  Order order = rowMajor(rank);
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return order;
}

static bool isPacked(Layout layout, ArrayRef<int64_t> order) {
  Expr expected = 1;
  for (int64_t dim : order) {
    if (layout.sizes[dim] != 1 && layout.strides[dim] != expected)
      return false;
    expected *= layout.sizes[dim];
  }
  return true;
}

bool Layout::isContiguous() const {
  return llvm::is_contained(sizes, 0) ||
         isPacked(*this, rowMajor(sizes.size()));
}

bool Layout::isChannelsLast() const {
  return (sizes.size() == 4 || sizes.size() == 5) &&
         isPacked(*this, channelsLast(sizes.size()));
}

bool Layout::isDense() const {
  return isContiguous() || isPacked(*this, innermostFirst());
}

bool Layout::suggestsChannelsLast() const {
  if ((sizes.size() != 4 && sizes.size() != 5) || strides[1] == 0)
    return false;
  Expr least = 0;
  for (int64_t dim : channelsLast(sizes.size())) {
    if (sizes[dim] == 0 || less(strides[dim], least) ||
        (dim == 0 && least == strides[1]))
      return false;
    least = strides[dim] * sizes[dim];
  }
  return true;
}

bool Layout::repeatsElements() const {
  return !isDense() && llvm::any_of(llvm::zip(sizes, strides), [](auto dim) {
    return std::get<0>(dim) != 1 && std::get<1>(dim) == 0;
  });
}

bool Layout::mayOverlap() const {
  if (isDense())
    return false;
  Expr reach = 0;
  for (int64_t dim : innermostFirst()) {
    if (sizes[dim] != 1 && !provablyLess(reach, strides[dim]))
      return true;
    reach += (sizes[dim] - 1) * strides[dim];
  }
  return false;
}

Expr Layout::span() const {
  if (llvm::is_contained(sizes, 0))
    return 0;
  Expr span = 1;
  for (auto [size, stride] : llvm::zip_equal(sizes, strides))
    span += (size - 1) * stride;
  return span;
}

Expr Layout::offsetOf(ArrayRef<Expr> index) const {
  Expr offset = 0;
  for (auto [position, stride] : llvm::zip_equal(index, strides))
    offset += position * stride;
  return offset;
}

Exprs Layout::indexOf(const Expr &offset) const {
  Exprs index(sizes.size());
  Expr rest = offset;
  Order order = innermostFirst();
  for (int64_t dim : llvm::reverse(order)) {
    if (sizes[dim] == 1 || strides[dim] == 0)
      continue;
    index[dim] = floorDiv(rest, strides[dim]);
    rest = mod(rest, strides[dim]);
  }
  return index;
}

Order Layout::innermostFirst() const {
  Order order = rowMajor(sizes.size());
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(strides[a].hint(), b) < std::pair(strides[b].hint(), a);
  });
  return order;
}

Exprs thunderc::packedStrides(ArrayRef<Expr> sizes, ArrayRef<int64_t> order,
                              bool clamped) {
  Exprs strides(sizes.size());
  Expr next = 1;
  for (int64_t dim : order) {
    strides[dim] = next;
    next *= clamped && sizes[dim] == 0 ? 1 : sizes[dim];
  }
  return strides;
}

Exprs thunderc::contiguousStrides(ArrayRef<Expr> sizes) {
  return packedStrides(sizes, rowMajor(sizes.size()));
}

Exprs thunderc::channelsLastStrides(ArrayRef<Expr> sizes) {
  return packedStrides(sizes, channelsLast(sizes.size()), /*clamped=*/false);
}

/// Eager's insertion sort. Its comparison is not transitive, so any other
/// algorithm gives other orders.
static Order sortDimensions(ArrayRef<Expr> sizes, ArrayRef<Exprs> operands) {
  auto shouldSwap = [&](int64_t a, int64_t b) -> std::optional<bool> {
    for (const Exprs &strides : operands) {
      if (strides[a] == 0 || strides[b] == 0)
        continue;
      if (strides[a] != strides[b])
        return less(strides[b], strides[a]);
      if (less(sizes[b], sizes[a]))
        return true;
    }
    return std::nullopt;
  };
  Order order = rowMajor(sizes.size());
  for (size_t i = 1; i < order.size(); ++i)
    for (size_t at = i, j = i; j-- > 0;) {
      std::optional<bool> swap = shouldSwap(order[j], order[at]);
      if (swap == false)
        break;
      if (swap == true)
        std::swap(order[j], order[std::exchange(at, j)]);
    }
  return order;
}

Exprs thunderc::preservedStrides(Layout operand) {
  Exprs strides(operand.strides);
  if (operand.isDense())
    return strides;
  return packedStrides(operand.sizes, sortDimensions(operand.sizes, strides));
}

Exprs thunderc::elementwiseStrides(ArrayRef<Expr> sizes,
                                   ArrayRef<Layout> operands) {
  auto all = [&](auto holds) { return llvm::all_of(operands, holds); };
  if (all([&](Layout x) { return x.sizes == sizes; })) {
    if (all([](Layout x) { return x.isContiguous(); }))
      return contiguousStrides(sizes);
    if (sizes.size() == 4 && all([](Layout x) { return x.isChannelsLast(); }))
      return channelsLastStrides(sizes);
    ArrayRef<Expr> first = operands.front().strides;
    if (all([&](Layout x) { return x.isDense() && x.strides == first; }))
      return Exprs(first);
  }
  SmallVector<Exprs> broadcast;
  for (Layout operand : operands) {
    Exprs &strides = broadcast.emplace_back(sizes.size());
    size_t added = sizes.size() - operand.sizes.size();
    for (auto [dim, size] : llvm::enumerate(operand.sizes))
      if (size == sizes[added + dim])
        strides[added + dim] = operand.strides[dim];
  }
  Order order = sortDimensions(sizes, broadcast);
  return packedStrides(sizes, order, order == rowMajor(sizes.size()));
}

std::optional<Exprs> thunderc::viewStrides(Layout operand,
                                           ArrayRef<Expr> sizes) {
  if (operand.sizes.empty())
    return Exprs(sizes.size(), 1);
  if (llvm::is_contained(sizes, 0))
    return operand.sizes == sizes ? Exprs(operand.strides)
                                  : contiguousStrides(sizes);

  // Each run of dimensions that steps evenly through memory has to be covered
  // exactly by new dimensions.
  Exprs strides(sizes.size());
  size_t uncovered = sizes.size();
  Expr step = operand.strides.back(), run = 1;
  for (size_t dim = operand.sizes.size(); dim-- > 0;) {
    run *= operand.sizes[dim];
    if (dim > 0 &&
        (operand.sizes[dim - 1] == 1 || operand.strides[dim - 1] == run * step))
      continue;
    Expr covered = 1;
    while (uncovered > 0 && ((covered != run && !less(run, covered)) ||
                             sizes[uncovered - 1] == 1)) {
      strides[--uncovered] = covered * step;
      covered *= sizes[uncovered];
    }
    // The last run has all that is left, whatever form its sizes have.
    if (dim == 0 && !(covered.isConstant() && run.isConstant()))
      for (; uncovered > 0; covered *= sizes[uncovered])
        strides[--uncovered] = covered * step;
    else if (covered != run)
      return std::nullopt;
    if (dim > 0)
      step = operand.strides[dim - 1];
    run = 1;
  }
  return uncovered == 0 ? std::optional(strides) : std::nullopt;
}
