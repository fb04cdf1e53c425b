//===- Sort.h - Sorting a row on one thread ---------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CPU_SORT_H
#define THUNDERC_RUNTIME_CPU_SORT_H

#include <cstdint>

namespace thunderc::runtime {

/// A heap of the best pays while it holds at most this share of the keys.
constexpr int64_t heapShare = 32;

/// Finds the first `count` indices of the stable ascending order. It uses all
/// `length` places of `order`, and no other memory.
template <typename Key>
void argsort(const Key *keys, int64_t *order, int64_t length, int64_t count);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CPU_SORT_H
