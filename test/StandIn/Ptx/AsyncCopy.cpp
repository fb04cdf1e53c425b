//===- AsyncCopy.cpp - Copies from global to shared memory ----------------===//
//
// A cp.async reads its source at once, and writes as late as it may: at the
// wait that covers its group.
//
//===----------------------------------------------------------------------===//

#include "Ptx/Accessor.h"

using namespace standin;
using Kind = RaceDetector::Kind;

/// The operands are the destination and the size.
static void reserveDestination(Warp &warp, const Instruction &instruction) {
  unsigned bytes = warp.registers[instruction.operands[1]][0];
  Accessor accessor(warp, instruction, Kind::CopyStart, bytes, warp.active);
  warp.forEachLane([&](unsigned lane) {
    warp.copies[lane].add({unsigned(accessor[lane] - warp.block.shared.data()),
                           bytes, instruction.line});
  });
}

/// The operands are the source, the size, and the bytes that are not zeros.
static void readSource(Warp &warp, const Instruction &instruction) {
  unsigned bytes = warp.registers[instruction.operands[1]][0];
  const Lanes &counts = warp.registers[instruction.operands[2]];
  Mask readers = 0;
  warp.forEachLane([&](unsigned lane) {
    uint32_t count = counts[lane];
    if (count > bytes)
      fault(Status::LaunchFailed, "a source of ", count,
            " bytes for a copy of ", +bytes);
    readers |= Mask(count != 0) << lane;
  });
  Accessor accessor(warp, instruction, Kind::Read, bytes, readers);
  warp.forEachLane([&](unsigned lane) {
    if (uint32_t count = counts[lane])
      memcpy(warp.copies[lane].last().data.data(), accessor.first(count, lane),
             count);
  });
}

/// Unlike the plain instruction, this one needs a range that is there.
static void prefetch(Warp &warp, const Instruction &instruction) {
  warp.forEachLane([&](unsigned lane) {
    uint64_t address =
        warp.registers[instruction.operands[0]][lane] + instruction.immediate;
    uint32_t bytes = warp.registers[instruction.operands[1]][lane];
    if ((address | bytes) % 16 != 0)
      fault(Status::MisalignedAddress, "misaligned: a bulk prefetch");
    accessAllocation(warp.block.launch.module.device, address, bytes);
  });
}

static void commit(Warp &warp, const Instruction &) {
  warp.forEachLane([&](unsigned lane) { warp.copies[lane].commit(); });
}

static void wait(Warp &warp, const Instruction &instruction) {
  warp.forEachLane([&](unsigned lane) {
    warp.copies[lane].wait(
        warp.registers[instruction.operands[0]][lane],
        [&](const AsyncCopy &copy) {
          warp.block.races.access(Kind::CopyEnd, warp.firstThread + lane,
                                  copy.line, copy.offset, copy.bytes);
          memcpy(&warp.block.shared[copy.offset], copy.data.data(), copy.bytes);
        });
  });
}

void standin::decodeAsyncCopy(Statement &s) {
  s.requireTarget(80);
  if (!s.take("async"))
    s.unsupported();
  if (s.take("bulk")) {
    s.requireTarget(90);
    if (!s.take("prefetch") || !s.take("L2") || !s.take("global"))
      s.unsupported();
    emitAccess(s, prefetch, Space::Global, s.operand(0), {s[1]});
  } else if (s.take("commit_group")) {
    s.emit(commit, {});
  } else if (s.take("wait_group")) {
    s.emit(wait, {s.constant(s.immediate(0))});
  } else if (s.take("wait_all")) {
    s.emit(commit, {});
    s.emit(wait, {s.constant(0)});
  } else {
    uint64_t bytes = s.immediate(2);
    bool isAllowed = s.take("cg") ? bytes == 16
                                  : s.take("ca") && (bytes == 4 || bytes == 8 ||
                                                     bytes == 16);
    if (!isAllowed || !s.take("global") || takeSpace(s) != Space::Shared ||
        s.operands.size() > 4)
      s.unsupported();
    emitAccess(s, reserveDestination, Space::Shared, s.operand(0), {s[2]});
    emitAccess(s, readSource, Space::Global, s.operand(1),
               {s[2], s[s.operands.size() - 1]});
  }
}
