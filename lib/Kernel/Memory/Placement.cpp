//===- Placement.cpp - Addresses for buffers of known sizes ---------------===//

#include "Memory/Placement.h"

#include "thunderc/Kernel/Targets.h"
#include "thunderc/Prims/Limits.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <map>

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::ArrayRef;

static constexpr int64_t maxBytes = int64_t{1} << limits::workspaceBytesLog2;
/// These keep the time linear. A model has a few gaps at a time, and about 15
/// buffers for each layer.
static constexpr int maxGapsTried = 64;
static constexpr size_t maxSortedBySize = 4096;
/// Between these sizes, a workspace is spread over the threads' caches.
static constexpr int64_t minCentredBytes = 256 << 10,
                         maxCentredBytes = 32 << 20;

namespace {
/// The free parts of the memory. The last has no end.
class Gaps {
public:
  int64_t take(int64_t bytes);
  void giveBack(int64_t start, int64_t bytes);

private:
  std::map<int64_t, int64_t> ends = {{0, INT64_MAX}};
};
} // namespace

int64_t Gaps::take(int64_t bytes) {
  auto gap = ends.begin();
  for (int tried = 1; gap->second - gap->first < bytes; ++tried)
    gap = tried < maxGapsTried ? std::next(gap) : std::prev(ends.end());
  auto [start, end] = *gap;
  ends.erase(gap);
  if (start + bytes < end)
    ends[start + bytes] = end;
  return start;
}

void Gaps::giveBack(int64_t start, int64_t bytes) {
  int64_t end = start + bytes;
  if (auto next = ends.extract(end))
    end = next.mapped();
  auto after = ends.lower_bound(start);
  if (after != ends.begin() && std::prev(after)->second == start)
    start = std::prev(after)->first;
  ends[start] = end;
}

/// Each one goes to the lowest address where it fits, which reuses what
/// was last in cache.
static std::optional<Placement> placeByTime(ArrayRef<Lifetime> buffers) {
  std::map<size_t, size_t> events;
  for (auto [k, buffer] : llvm::enumerate(buffers))
    if (buffer.bytes != 0)
      events.insert({{buffer.birth, k}, {buffer.death, k}});
  Placement placement{std::vector<int64_t>(buffers.size())};
  Gaps gaps;
  for (auto [time, k] : events) {
    int64_t &start = placement.starts[k];
    if (time == buffers[k].death) {
      gaps.giveBack(start, buffers[k].bytes);
      continue;
    }
    start = gaps.take(buffers[k].bytes);
    placement.bytes = std::max(placement.bytes, start + buffers[k].bytes);
    if (placement.bytes > maxBytes)
      return std::nullopt;
  }
  return placement;
}

static bool areAliveTogether(const Lifetime &a, const Lifetime &b) {
  return a.birth < b.death && b.birth < a.death;
}

static llvm::SmallVector<size_t> largestFirst(ArrayRef<Lifetime> buffers) {
  auto order = llvm::to_vector(llvm::seq(buffers.size()));
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(buffers[a].bytes, b) > std::pair(buffers[b].bytes, a);
  });
  return order;
}

/// The largest go first, so that no small one leaves a gap too short for them.
/// Nothing unless it takes less than `goal`.
static std::optional<Placement> placeBySize(ArrayRef<Lifetime> buffers,
                                            int64_t goal) {
  Placement placement{std::vector<int64_t>(buffers.size())};
  auto startOf = [&](size_t k) { return placement.starts[k]; };
  std::vector<size_t> byStart;
  for (size_t k : largestFirst(buffers)) {
    const Lifetime &own = buffers[k];
    int64_t start = 0;
    for (size_t other : byStart) {
      if (start + own.bytes <= startOf(other))
        break;
      if (areAliveTogether(own, buffers[other]))
        start = std::max(start, startOf(other) + buffers[other].bytes);
    }
    placement.starts[k] = start;
    placement.bytes = std::max(placement.bytes, start + own.bytes);
    if (placement.bytes >= goal)
      return std::nullopt;
    byStart.insert(std::ranges::upper_bound(byStart, start, {}, startOf), k);
  }
  return placement;
}

/// Centres the buffers that reuse one range of memory on the same address.
/// Threads share out each buffer in order, so the first keeps to the lower half
/// and the last to the upper, and neither has to take lines from the other's
/// cache. Between two dies of Zen 3, that makes a MobileNet 13% faster. Nothing
/// unless it takes less than `goal`.
static std::optional<Placement> placeCentred(ArrayRef<Lifetime> buffers,
                                             int64_t goal) {
  Placement placement{std::vector<int64_t>(buffers.size())};
  // The first buffer of each is its largest, and the last place is the
  // smallest.
  std::vector<llvm::SmallVector<size_t>> places;
  for (size_t k : largestFirst(buffers)) {
    auto place =
        llvm::find_if(llvm::reverse(places), [&](ArrayRef<size_t> others) {
          return llvm::none_of(others, [&](size_t other) {
            return areAliveTogether(buffers[k], buffers[other]);
          });
        });
    if (place == places.rend()) {
      places.push_back({k});
      placement.starts[k] = placement.bytes;
      placement.bytes += buffers[k].bytes;
      if (placement.bytes >= goal)
        return std::nullopt;
      continue;
    }
    int64_t margin = (buffers[place->front()].bytes - buffers[k].bytes) / 2;
    placement.starts[k] =
        placement.starts[place->front()] + margin - margin % cacheLineBytes;
    place->push_back(k);
  }
  return placement;
}

std::optional<Placement> kernel::place(ArrayRef<Lifetime> buffers) {
  std::optional<Placement> placement = placeByTime(buffers);
  if (!placement || buffers.size() > maxSortedBySize)
    return placement;
  if (auto smaller =
          placeBySize(buffers, placement->bytes - placement->bytes / 16))
    placement = std::move(smaller);
  if (placement->bytes >= minCentredBytes)
    if (auto centred = placeCentred(
            buffers, std::min(placement->bytes * 3 / 2, maxCentredBytes)))
      return centred;
  return placement;
}
