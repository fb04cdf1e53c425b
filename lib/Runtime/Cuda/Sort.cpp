//===- Sort.cpp - The launches of a sort ----------------------------------===//

#include "Session.h"
#include "thunderc/Runtime/GpuSort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cinttypes>

using namespace thunderc::runtime;
using namespace thunderc::gpu_sort;

static int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Writes the first `count` of the stable ascending order of each row of
/// `length` among `total` keys. `kernels` has the number of each kernel that
/// such sizes need, and a thread of the network holds `held` entries.
extern "C" void thunderc_rt_cuda_sort(Call *call, const int64_t *kernels,
                                      int64_t held, const void *keys,
                                      int64_t keyBytes, int64_t *order,
                                      int64_t total, int64_t length,
                                      int64_t count) {
  if (total <= 0 || length <= 0 || count <= 0)
    return;
  if (length > INT32_MAX) {
    call->fail(THUNDERC_DEVICE_ERROR,
               "a GPU sorts rows of up to %d elements, not %" PRId64, INT32_MAX,
               length);
    return;
  }
  int64_t rows = total / length, tile = tileOf(keyBytes);
  count = std::min(count, length);
  Step step{.from = keys,
            .to = order,
            .counts = nullptr,
            .isFirst = true,
            .rows = rows,
            .length = length,
            .count = count,
            .stride = length,
            .shift = 0};
  auto launch = [&](Kernel kernel, int64_t blocks) {
    auto values = std::bit_cast<std::array<void *, sizeof(Step) / 8>>(step);
    thunderc_rt_cuda_launch(call, kernels[kernel], blocks, threads,
                            /*sharedBytes=*/0, values.data(), values.size());
  };
  auto moveTo = [&](void *to, Kernel kernel, int64_t blocks) {
    step.to = to;
    launch(kernel, blocks);
    step.from = to;
    step.isFirst = false;
  };

  // The scratch memory starts at a multiple of 16 bytes.
  char *scratch = reinterpret_cast<char *>(order + total + total % 2);
  int64_t copyBytes = total * entryBytes(keyBytes);
  // A round leaves at most half of the entries.
  char *halves[] = {scratch, scratch + total / 2 * entryBytes(keyBytes)};
  for (int round = 0; selects(keyBytes, step.length, count); ++round) {
    moveTo(halves[round % 2], Select, rows * divideUp(step.length, tile));
    step.length =
        step.length / tile * count + std::min(step.length % tile, count);
  }

  if (step.length <= tile) {
    int64_t padded = std::bit_ceil<uint64_t>(std::max(step.length, held));
    return moveTo(order, Network, divideUp(rows * padded, held * threads));
  }

  int64_t tiles = divideUp(length, tile);
  void *copies[] = {scratch, copiesOf(keyBytes) > 1
                                 ? static_cast<void *>(scratch + copyBytes)
                                 : order};
  step.counts = scratch + copiesOf(keyBytes) * copyBytes;
  // Several passes are an even number, so the last does not read the order.
  for (int64_t pass = 0; pass < keyBytes; ++pass, step.shift += digitBits) {
    launch(CountDigits, rows * tiles);
    if (tiles > maxUnsummedTiles)
      launch(SumCounts, rows * (numDigits / digitsPerSum));
    moveTo(pass + 1 < keyBytes ? copies[pass % 2] : order, Scatter,
           rows * tiles);
  }
}
