//===- Checksum.cpp - The checksum of weights -----------------------------===//

#include "thunderc/Runtime/WeightsHeader.h"

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t thunderc::runtime::extendChecksum(uint64_t sum, const char *data,
                                           size_t bytes) {
  for (size_t at = 0; at < bytes; at += checksumPieceBytes)
    sum = XXH64(data + at, std::min(checksumPieceBytes, bytes - at), sum);
  return sum;
}
