//===- Memory.cpp - Device memory -----------------------------------------===//
//
// Each allocation sits in the middle of a slot of its own, so even a wild index
// leads back to the allocation that it was meant for.
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "Error.h"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>

using namespace standin;

static constexpr int slotBits = 38;
/// Above every address of the host.
static constexpr uint64_t firstSlot = uint64_t(1) << (48 - slotBits);

// Never destroyed: libraries free their memory while the process exits.
static auto &allocations = *new std::deque<Allocation>;
static auto &inUse = *new std::map<int, uint64_t>;

static Allocation *inSlotOf(uint64_t address) {
  uint64_t index = (address >> slotBits) - firstSlot;
  return index < allocations.size() ? &allocations[index] : nullptr;
}

uint64_t standin::allocate(int device, uint64_t bytes) {
  constexpr uint64_t halfSlot = uint64_t(1) << (slotBits - 1);
  void *data = bytes < halfSlot / 2 ? malloc(bytes) : nullptr;
  if (!data)
    refuse(Status::OutOfMemory);
  memset(data, poison, bytes);
  uint64_t base =
      ((firstSlot + allocations.size()) << slotBits) + halfSlot + 256;
  allocations.push_back({{base, bytes, static_cast<uint8_t *>(data)}, device});
  inUse[device] += bytes;
  return base;
}

void standin::deallocate(uint64_t address) {
  Allocation *allocation = inSlotOf(address);
  if (!allocation || !allocation->data || allocation->base != address)
    fault(Status::InvalidValue,
          "freeing what is not the start of a live allocation");
  free(allocation->data);
  allocation->data = nullptr;
  inUse[allocation->device] -= allocation->size;
}

uint64_t standin::bytesInUse(int device) { return inUse[device]; }

const Allocation *standin::findAllocation(uint64_t address) {
  const Allocation *found = inSlotOf(address);
  return found && found->data && found->contains(address, 1) ? found : nullptr;
}

const Allocation &standin::accessAllocation(int device, uint64_t address,
                                            uint64_t bytes) {
  const Allocation *found = inSlotOf(address);
  if (!found)
    fault(Status::IllegalAddress, "0x", std::hex, address,
          " is not a device address");
  if (!found->data)
    fault(Status::IllegalAddress, "access to freed memory");
  if (found->device != device)
    fault(Status::IllegalAddress, "device ", device,
          " accesses memory of device ", found->device);
  if (!found->contains(address, bytes))
    fault(Status::IllegalAddress, "out of bounds: ", bytes, " bytes at offset ",
          static_cast<int64_t>(address - found->base), " of an allocation of ",
          found->size);
  return *found;
}
