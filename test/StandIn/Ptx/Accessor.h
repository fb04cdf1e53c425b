//===- Accessor.h - Checking and translating addresses ----------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_ACCESSOR_H
#define THUNDERC_STANDIN_PTX_ACCESSOR_H

#include "Ptx/Statement.h"

namespace standin {

/// Checks and translates the addresses of one instruction, whose first operand
/// is the address. Its lanes mostly stay within one region.
class Accessor {
public:
  /// `lanes` are those that will be asked for.
  Accessor(Warp &warp, const Instruction &instruction, RaceDetector::Kind kind,
           unsigned bytes, Mask lanes);

  uint8_t *operator[](unsigned lane) { return first(bytes, lane); }

  /// For a lane that touches only its first `count` bytes.
  uint8_t *first(unsigned count, unsigned lane) {
    uint64_t address = addressOf(lane);
    if (!region.contains(address, count))
      findRegion(address, count);
    if (address & (bytes - 1))
      fault(Status::MisalignedAddress, "misaligned: ", +bytes,
            " bytes at an address that is ", address % bytes,
            " past a multiple of that");
    uint8_t *data = region.at(address) + lane * laneStride;
    if (space == Space::Shared)
      warp.block.races.access(kind, warp.firstThread + lane, instruction.line,
                              data - warp.block.shared.data(), count);
    else if (space == Space::Global && warp.block.earlyStart)
      warp.block.earlyStart->access(kind != RaceDetector::Read, address, count);
    return data;
  }

private:
  uint64_t addressOf(unsigned lane) const {
    return (addresses[lane] + instruction.immediate) & addressMask;
  }
  void findRegion(uint64_t address, unsigned count);
  void findVariable(uint64_t address, unsigned count, uint64_t window);
  void addToProfile(Mask lanes) const;

  Warp &warp;
  const Instruction &instruction;
  const Lanes &addresses;
  /// A shared address may be in a 32-bit register, whose upper bits are junk.
  uint64_t addressMask;
  RaceDetector::Kind kind;
  unsigned bytes;
  Region region;
  /// That of the region.
  Space space = Space::Generic;
  uint64_t laneStride = 0;
};

/// Takes the state space, if the statement has one.
Space takeSpace(Statement &s);

/// Emits an instruction for an Accessor, and takes its ordering and hints.
Instruction &emitAccess(Statement &s, Instruction::Handler run, Space space,
                        const Operand &address, std::vector<Register> values);

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_ACCESSOR_H
