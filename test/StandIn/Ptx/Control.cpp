//===- Control.cpp - Branches, barriers and shuffles ----------------------===//

#include "Ptx/Statement.h"

using namespace standin;
using Handler = Instruction::Handler;

Handler standin::branch() {
  return [](Warp &warp, const Instruction &instruction) {
    unsigned target = warp.block.launch.kernel.labels[instruction.immediate];
    if (warp.active == warp.path)
      warp.next = target;
    else
      warp.divert(target);
  };
}

Handler standin::exitThread() {
  return [](Warp &warp, const Instruction &) {
    warp.live &= ~warp.active;
    warp.path &= ~warp.active;
  };
}

static void trap(Warp &, const Instruction &) {
  fault(Status::LaunchFailed, "trap");
}

static void waitAtBarrier(Warp &warp, const Instruction &) {
  warp.atBarrier |= warp.active;
  warp.divert(warp.next);
}

/// Holds lanes back until all that their mask names have come, or exited.
static void gather(Warp &warp, const Instruction &instruction) {
  Mask awaited = 0;
  warp.forEachLane([&](unsigned lane) {
    Mask mask = warp.registers[instruction.operands[0]][lane];
    if (!(mask >> lane & 1))
      fault(Status::LaunchFailed, "the lane is not in its own mask");
    awaited |= mask;
  });
  if (!(awaited & warp.live & ~warp.active))
    return;
  warp.forEachLane([&](unsigned lane) { warp.awaited[lane] = awaited; });
  warp.gathering |= warp.active;
  warp.divert(warp.next);
}

Handler standin::gatherLanes() { return gather; }

static void decodeBarrier(Statement &s) {
  s.take("cta");
  s.take("aligned");
  if (!s.take("sync") || s.operands.size() != 1)
    s.unsupported();
  if (s.take("warp")) {
    s.emit(gather);
    s.emit([](Warp &warp, const Instruction &) {
      warp.block.races.synchronizeWarp(warp.firstThread);
    });
    return;
  }
  s.kernel.hasBarriers = true;
  s.emit(waitAtBarrier);
}

namespace {
enum ShuffleMode { Up, Down, Butterfly, Index };
} // namespace

static void shuffle(Warp &warp, const Instruction &instruction) {
  auto [result, isInRange, value, selector, bounds, mask] =
      instruction.operands;
  Lanes results, inRange;
  warp.forEachLane([&](int lane) {
    int offset = warp.registers[selector][lane] & 31;
    int segment = warp.registers[bounds][lane] >> 8 & 31;
    int limit =
        (lane & segment) | (warp.registers[bounds][lane] & 31 & ~segment);
    const int sources[] = {lane - offset, lane + offset, lane ^ offset,
                           (lane & segment) | (offset & ~segment)};
    int source = sources[instruction.immediate];
    inRange[lane] =
        instruction.immediate == Up ? source >= limit : source <= limit;
    if (!inRange[lane])
      source = lane;
    if (!((warp.active & warp.registers[mask][lane]) >> source & 1))
      fault(Status::LaunchFailed, "shuffle from lane ", +source,
            ", which is absent");
    results[lane] = warp.registers[value][source];
  });
  warp.write(result, results);
  warp.write(isInRange, inRange);
}

static void decodeShuffle(Statement &s) {
  s.takeType();
  auto mode = s.takeOneOf({"up", "down", "bfly", "idx"});
  if (!mode || !s.take("sync"))
    s.unsupported();
  const auto &results = s.operand(0).registers;
  s.emit(gather, {s[4]});
  s.emit(shuffle, {results[0], results.size() > 1 ? results[1] : Sink, s[1],
                   s[2], s[3], s[4]})
      .immediate = *mode;
}

static void vote(Warp &warp, const Instruction &instruction) {
  Mask ayes = warp.test(instruction.operands[1]);
  warp.forEachLane([&](unsigned lane) {
    Mask voters = warp.active & warp.registers[instruction.operands[2]][lane];
    const Mask outcomes[] = {!(voters & ~ayes), (voters & ayes) != 0,
                             voters & ayes};
    warp.registers[instruction.operands[0]][lane] =
        outcomes[instruction.immediate];
  });
}

static void decodeVote(Statement &s) {
  s.takeType();
  auto mode = s.takeOneOf({"all", "any", "ballot"});
  if (!mode || !s.take("sync"))
    s.unsupported();
  s.emit(gather, {s[2]});
  s.emit(vote).immediate = *mode;
}

static void decodeIndexedBranch(Statement &s) {
  if (!s.take("idx") || s.guard != Always)
    s.unsupported();
  unsigned index = 0;
  for (Register label : s.operand(1).registers) {
    Register isChosen = s.compute(uniform<uint32_t, 2>(std::equal_to()),
                                  {s[0], s.constant(index++)});
    Instruction &jump = s.emit(branch(), {});
    jump.immediate = label;
    jump.guard = isChosen;
  }
  s.emit(trap, {});
}

static void decodeGridDependency(Statement &s) {
  s.requireTarget(90);
  if (s.take("wait"))
    s.emit(
        [](Warp &warp, const Instruction &) { warp.block.earlyStart->wait(); });
  else if (s.take("launch_dependents"))
    s.emit([](Warp &warp, const Instruction &) {
      warp.block.earlyStart->launchDependents();
    });
  else
    s.unsupported();
}

const Decoders &standin::controlDecoders() {
  static const auto &decoders =
      *new Decoders{{"brx", decodeIndexedBranch},
                    {"exit", [](Statement &s) { s.emit(exitThread()); }},
                    {"trap", [](Statement &s) { s.emit(trap); }},
                    {"bar", decodeBarrier},
                    {"barrier", decodeBarrier},
                    {"griddepcontrol", decodeGridDependency},
                    {"shfl", decodeShuffle},
                    {"vote", decodeVote}};
  return decoders;
}
