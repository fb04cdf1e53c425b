//===- Memory.cpp - Memory that is kept between calls ---------------------===//

#include "Core/Memory.h"
#include "thunderc/Runtime/HugePages.h"
#include "thunderc/thunderc.h"

#include <atomic>
#include <cstdlib>
#include <utility>

using namespace thunderc::runtime;

/// The memory follows this header.
struct alignas(THUNDERC_ALIGNMENT) Scratch::Block {
  size_t capacity;
  /// How many loans in a row have needed only a small part of it.
  unsigned smallLoans;
};

/// One large call should not hold its memory for ever. A block is replaced
/// after so many loans of under a quarter of it.
static constexpr unsigned maxSmallLoans = 16;
static constexpr size_t minBytesToShrink = 16 << 20;
/// From this size on, the system may take the pages of an idle block.
static constexpr size_t minBytesToOffer = 256 << 20;

/// Idle blocks. A pool has no lock, since a fork could leave one held. When
/// more calls than this end at once, the surplus is freed.
static std::atomic<Scratch::Block *> pools[Scratch::NumUses][256];

void *thunderc::runtime::allocate(size_t bytes) {
  void *memory = nullptr;
  if (posix_memalign(&memory, THUNDERC_ALIGNMENT, bytes ? bytes : 1) != 0)
    return nullptr;
  adviseHugePages(memory, bytes);
  return memory;
}

bool Scratch::borrow(size_t bytes) {
  for (auto &place : pools[use])
    if (block || (place.load(std::memory_order_relaxed) &&
                  (block = place.exchange(nullptr, std::memory_order_acquire))))
      break;
  if (block && block->capacity >= bytes) {
    bool isSmall =
        block->capacity >= minBytesToShrink && bytes < block->capacity / 4;
    block->smallLoans = isSmall ? block->smallLoans + 1 : 0;
    if (block->smallLoans <= maxSmallLoans)
      return true;
  }
  free(block);
  block = static_cast<Block *>(allocate(sizeof(Block) + bytes));
  if (block)
    *block = {.capacity = bytes, .smallLoans = 0};
  return block != nullptr;
}

char *Scratch::data() const { return reinterpret_cast<char *>(block + 1); }

void Scratch::giveBack() {
  if (block->capacity >= minBytesToOffer && block->smallLoans == 0) {
    char *begin = __builtin_align_up(data(), hugePage);
    madvise(begin,
            __builtin_align_down(data() + block->capacity, hugePage) - begin,
            MADV_FREE);
  }
  for (auto &place : pools[use]) {
    Block *vacant = nullptr;
    if (!place.load(std::memory_order_relaxed) &&
        place.compare_exchange_strong(vacant, block, std::memory_order_release))
      return;
  }
  free(block);
}

Scratch::Loan Scratch::lend(size_t bytes) {
  Scratch scratch(Reservations);
  if (!scratch.borrow(bytes))
    return {};
  return {scratch.data(), scratch.block->capacity,
          std::exchange(scratch.block, nullptr)};
}

void Scratch::giveBack(const Loan &loan) {
  Scratch scratch(Reservations);
  scratch.block = static_cast<Block *>(loan.block);
}

[[gnu::destructor]] static void emptyPools() {
  for (auto &pool : pools)
    for (auto &place : pool)
      free(place.exchange(nullptr));
}
