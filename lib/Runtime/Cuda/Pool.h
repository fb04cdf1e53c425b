//===- Pool.h - Device memory that calls take turns to use ------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CUDA_POOL_H
#define THUNDERC_RUNTIME_CUDA_POOL_H

#include "Api.h"

namespace thunderc::runtime::cuda {

class Gpu;

struct Block {
  void *data;
  size_t capacity;
  /// The stream of the last call that used it, and an event after that work.
  void *stream, *lastUse;
  Block *next;
};

/// All zeros is an empty pool.
class Pool {
public:
  /// Memory that the work which follows on the call's stream has to itself, or
  /// null. Streams get a block each until `spares` lie idle, and then share.
  Block *borrow(Call &call, const Gpu &gpu, size_t bytes, int spares = 1);
  /// The call's work has to be on its stream by now.
  void giveBack(Call &call, Block *block);
  void clear();

private:
  Block *take(void *stream, int spares);
  void keep(Block *block);

  Mutex mutex;
  Block *idle = nullptr;
};

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_POOL_H
