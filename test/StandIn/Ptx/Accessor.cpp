//===- Accessor.cpp - Checking and translating addresses ------------------===//

#include "Ptx/Accessor.h"

using namespace standin;
using Kind = RaceDetector::Kind;

static bool isVariableWindow(uint64_t address) {
  return address / Variable::genericWindow == 1;
}

static const Variable *variableNear(const Kernel &kernel, uint64_t address) {
  uint64_t index = (address >> Variable::slotBits) - 1;
  return index < kernel.variables.size() ? &kernel.variables[index] : nullptr;
}

Accessor::Accessor(Warp &warp, const Instruction &instruction, Kind kind,
                   unsigned bytes, Mask lanes)
    : warp(warp), instruction(instruction),
      addresses(warp.registers[instruction.operands[0]]),
      addressMask(instruction.space == Space::Shared ? UINT32_MAX : UINT64_MAX),
      kind(kind), bytes(bytes) {
  if (warp.block.profile && lanes && kind != Kind::Atomic)
    addToProfile(lanes);
}

void Accessor::addToProfile(Mask lanes) const {
  Profile::Addresses all;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    all[lane] = addressOf(lane);
  Space touched = instruction.space;
  if (uint64_t address = all[std::countr_zero(lanes)];
      touched == Space::Generic) {
    const Variable *variable = variableNear(warp.block.launch.kernel,
                                            address - Variable::genericWindow);
    touched = variable ? variable->space : Space::Global;
  }
  if (touched == Space::Shared || touched == Space::Global)
    warp.block.profile->add(instruction, touched, kind == Kind::Read, all,
                            lanes, bytes);
}

void Accessor::findRegion(uint64_t address, unsigned count) {
  space = instruction.space;
  if (space == Space::Generic && isVariableWindow(address))
    return findVariable(address, count, Variable::genericWindow);
  if (space != Space::Generic && space != Space::Global)
    return findVariable(address, count, 0);
  region = accessAllocation(warp.block.launch.module.device, address, count);
  laneStride = 0;
  space = Space::Global;
}

void Accessor::findVariable(uint64_t address, unsigned count, uint64_t window) {
  const Launch &launch = warp.block.launch;
  const Variable *variable = variableNear(launch.kernel, address - window);
  if (!variable)
    fault(Status::IllegalAddress,
          "out of bounds: no variable is near the address");
  space = variable->space;
  // The parameters of functions live in local memory.
  if (!window && space != instruction.space &&
      (space != Space::Local || instruction.space != Space::Parameter))
    fault(Status::IllegalAddress, variable->name, " is in another state space");
  if (space == Space::Parameter && kind != Kind::Read)
    fault(Status::IllegalAddress, variable->name, " is read-only");

  bool isShared = space == Space::Shared;
  bool isLocal = space == Space::Local;
  laneStride = isLocal ? warp.local.size() / warpSize : 0;
  const auto &storage = isShared  ? warp.block.shared
                        : isLocal ? warp.local
                                  : launch.parameters;
  region = {variable->address + window, launch.sizeOf(*variable),
            const_cast<uint8_t *>(storage.data()) + variable->offset};
  if (!region.contains(address, count))
    fault(Status::IllegalAddress, "out of bounds: ", count, " bytes at offset ",
          static_cast<int64_t>(address - region.base), " of ", variable->name,
          ", which has ", +region.size);
}
