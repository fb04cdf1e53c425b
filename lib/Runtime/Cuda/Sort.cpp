//===- Sort.cpp - The launches of a bitonic network -----------------------===//
//
// CodeGen/Cuda/Sort.h describes the two kernels.
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include <algorithm>
#include <bit>

using namespace thunderc::runtime;

/// Writes the stable ascending order of each row of `length` among `total`
/// keys. `kernel` sorts within chunks, and the next makes one pass across them.
extern "C" void thunderc_rt_cuda_sort(Call *call, int32_t kernel,
                                      int64_t chunkBits, void *keys,
                                      void *order, int64_t total,
                                      int64_t length) {
  if (total == 0)
    return;
  int64_t rows = total / length, levels = std::bit_width<uint64_t>(length - 1);
  int64_t blocks = (((rows << levels) - 1) >> chunkBits) + 1;
  auto launch = [&](int32_t which, int64_t a, int64_t b) {
    void *values[] = {keys,
                      order,
                      std::bit_cast<void *>(rows),
                      std::bit_cast<void *>(length),
                      std::bit_cast<void *>(levels),
                      std::bit_cast<void *>(a),
                      std::bit_cast<void *>(b)};
    thunderc_rt_cuda_launch(call, which, blocks, 1 << (chunkBits - 1),
                            /*sharedBytes=*/0, values, std::size(values));
  };
  launch(kernel, 0, std::min(levels, chunkBits));
  for (int64_t level = chunkBits; level < levels; ++level) {
    for (int64_t bit = level; bit >= chunkBits; --bit)
      launch(kernel + 1, level, bit);
    launch(kernel, level, level + 1);
  }
}
