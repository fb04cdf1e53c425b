//===- SplitMix.h - The function behind random numbers ----------*- C++ -*-===//
//
// SplitMix64, by Steele, Lea and Flood: the n-th number is a hash of
// `key + n * gamma`, so any thread can compute any of them.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_SPLITMIX_H
#define THUNDERC_RUNTIME_SPLITMIX_H

#include "thunderc/thunderc.h"

namespace thunderc::runtime {

constexpr uint64_t goldenGamma = 0x9e3779b97f4a7c15;

/// For `uint64_t`, and for tensors of it. Sequences whose keys differ by a
/// multiple of gamma would overlap, but for their `salt`.
template <typename T>
T splitMix(T x, T salt) {
  x = (x ^ (x >> 30)) * uint64_t{0xbf58476d1ce4e5b9};
  x = (x ^ (x >> 27) ^ salt) * uint64_t{0x94d049bb133111eb};
  return x ^ (x >> 31);
}

inline uint64_t nextKey(thunderc_generator &generator) {
  uint64_t step = __atomic_add_fetch(&generator.offset, 1, __ATOMIC_RELAXED);
  uint64_t key = splitMix<uint64_t>(generator.seed + goldenGamma, 0);
  return splitMix(key + step * goldenGamma, key);
}

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_SPLITMIX_H
