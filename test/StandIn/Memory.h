//===- Memory.h - Device memory ---------------------------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_MEMORY_H
#define THUNDERC_STANDIN_MEMORY_H

#include <cstdint>

namespace standin {

/// Fills fresh memory: a NaN in every float format, and -1 as an index.
constexpr uint8_t poison = 0xff;

/// A range of device addresses, and the host memory behind it.
struct Region {
  uint64_t base = 0, size = 0;
  uint8_t *data = nullptr;

  bool contains(uint64_t address, uint64_t bytes) const {
    return bytes <= size && address - base <= size - bytes;
  }
  uint8_t *at(uint64_t address) const { return data + (address - base); }
};

struct Allocation : Region {
  int device = 0;
};

/// Returns an address that the host cannot dereference, that is aligned to 256
/// bytes and no more, and that is never returned again.
uint64_t allocate(int device, uint64_t bytes);
void deallocate(uint64_t address);
uint64_t bytesInUse(int device);

/// The live allocation that holds the address, if there is one.
const Allocation *findAllocation(uint64_t address);

/// The allocation that holds the bytes. Faults unless `device` may touch them.
const Allocation &accessAllocation(int device, uint64_t address,
                                   uint64_t bytes);

inline uint8_t *access(int device, uint64_t address, uint64_t bytes) {
  return accessAllocation(device, address, bytes).at(address);
}

} // namespace standin

#endif // THUNDERC_STANDIN_MEMORY_H
