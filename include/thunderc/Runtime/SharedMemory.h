//===- SharedMemory.h - What a GPU's block may ask for ----------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_SHAREDMEMORY_H
#define THUNDERC_RUNTIME_SHAREDMEMORY_H

#include <cstdint>

namespace thunderc {

/// On every GPU from sm_80 on.
constexpr int64_t maxSharedBytes = 99 << 10;
/// A launch may name this much. On other GPUs it gets the above, and its
/// products take fewer stages.
constexpr int64_t maxSharedBytesOnHopper = 192 << 10;

} // namespace thunderc

#endif // THUNDERC_RUNTIME_SHAREDMEMORY_H
