//===- Checksums.cpp - Telling weights apart by their values --------------===//

#include "Weights/Checksums.h"

#include "thunderc/Runtime/WeightsHeader.h"

#include "llvm/Support/Parallel.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace thunderc;
using llvm::ArrayRef;
using llvm::StringRef;
using runtime::extendChecksum;

uint64_t thunderc::checksumOfMapping(StringRef bytes) {
  uint64_t sum = 0;
  for (; !bytes.empty(); bytes = bytes.substr(runtime::checksumPieceBytes)) {
    StringRef piece = bytes.take_front(runtime::checksumPieceBytes);
    sum = extendChecksum(sum, piece.data(), piece.size());
    madvise(
        const_cast<char *>(__builtin_align_down(piece.data(), getpagesize())),
        piece.size(), MADV_DONTNEED);
  }
  return sum;
}

uint64_t thunderc::checksumOfSources(ArrayRef<StringRef> tensors) {
  std::vector<uint64_t> sums(tensors.size());
  llvm::parallelFor(0, sums.size(), [&](size_t k) {
    sums[k] = extendChecksum(0, tensors[k].data(), tensors[k].size());
  });
  return extendChecksum(0, reinterpret_cast<const char *>(sums.data()),
                        sums.size() * sizeof(uint64_t));
}
