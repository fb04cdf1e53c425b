//===- Pool.cpp - Device memory that calls take turns to use --------------===//

#include "Gpu.h"

#include <cstdlib>
#include <mutex>
#include <utility>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

static void destroy(Block *block) {
  if (block->data)
    cuMemFree(block->data);
  if (block->lastUse)
    cuEventDestroy(block->lastUse);
  free(block);
}

/// The stream's own block, or else the one that has been idle for longest.
Block *Pool::take(void *stream, int spares) {
  std::lock_guard lock(mutex);
  for (Block **link = &idle; *link; link = &(*link)->next)
    if (--spares; (*link)->stream == stream || (!(*link)->next && spares <= 0))
      return std::exchange(*link, (*link)->next);
  return nullptr;
}

void Pool::keep(Block *block) {
  std::lock_guard lock(mutex);
  block->next = std::exchange(idle, block);
}

Block *Pool::borrow(Call &call, const Gpu &gpu, size_t bytes, int spares) {
  constexpr const char *action = "wait for scratch memory";
  size_t roomy = 0;
  if (Block *block = take(call.stream(), spares)) {
    bool fits = block->capacity >= bytes;
    if (!check(call, cuStreamWaitEvent(call.stream(), block->lastUse, 0),
               action) ||
        (!fits && !check(call, cuStreamSynchronize(call.stream()), action))) {
      keep(block);
      return nullptr;
    }
    if (fits)
      return block;
    // Sizes that grow with each call must not make each call wait.
    roomy = block->capacity + block->capacity / 2;
    destroy(block);
  }

  auto *block = allocateOnHost<Block>(call, 1);
  if (!block)
    return nullptr;
  if (roomy > bytes && cuMemAlloc(&block->data, roomy) == 0) {
    block->capacity = roomy;
  } else {
    block->data = gpu.allocate(call, bytes);
    block->capacity = bytes;
  }
  if (block->data && check(call, cuEventCreate(&block->lastUse, untimedEvent),
                           "create an event"))
    return block;
  destroy(block);
  return nullptr;
}

void Pool::giveBack(Call &call, Block *block) {
  block->stream = call.stream();
  if (check(call, cuEventRecord(block->lastUse, call.stream()),
            "record an event"))
    keep(block);
  else
    destroy(block);
}

void Pool::clear() {
  while (idle)
    destroy(std::exchange(idle, idle->next));
}
