//===- Warp.cpp - Scheduling lanes, warps and blocks ----------------------===//

#include "Ptx/Warp.h"

#include <algorithm>
#include <cfenv>
#include <fstream>
#include <numeric>
#include <random>

using namespace standin;

static Dim3 coordinatesOf(uint64_t index, Dim3 size) {
  return {unsigned(index % size[0]), unsigned(index / size[0] % size[1]),
          unsigned(index / size[0] / size[1])};
}

static Mask lanesAt(const Warp &warp, Mask among, unsigned position) {
  Mask found = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    found |= Mask(warp.resumeAt[lane] == position) << lane;
  return found & among;
}

static unsigned earliest(const Warp &warp, Mask among) {
  unsigned position = ~0u;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    position =
        std::min(position, among >> lane & 1 ? warp.resumeAt[lane] : ~0u);
  return position;
}

/// Faults on behalf of the first of some waiting lanes.
[[noreturn]] static void blame(Warp &warp, Mask lanes,
                               const std::string &message) {
  warp.lane = std::countr_zero(lanes);
  warp.next = warp.resumeAt[warp.lane];
  fault(Status::LaunchFailed, message);
}

Warp::Warp(Block &block) : block(block) {
  const Launch &launch = block.launch;
  Lanes undefined;
  undefined.fill(~uint64_t(0));
  registers.assign(launch.kernel.numRegisters, undefined);
  local.resize(launch.kernel.bytesOf.at(Space::Local) * warpSize);
  for (auto [value, index] : launch.kernel.constants)
    registers[index].fill(value);
  for (const Variable &variable : launch.kernel.variables)
    if (variable.isDynamic)
      registers[DynamicShared].fill(variable.address);
  std::iota(registers[LaneId].begin(), registers[LaneId].end(), 0);
  for (unsigned axis = 0; axis < 3; ++axis) {
    registers[BlockSize + axis].fill(launch.block[axis]);
    registers[GridSize + axis].fill(launch.grid[axis]);
  }
}

void Warp::start(Dim3 blockId, unsigned first) {
  Dim3 size = block.launch.block, threadId = coordinatesOf(first, size);
  for (unsigned axis = 0; axis < 3; ++axis)
    registers[BlockId + axis].fill(blockId[axis]);
  for (unsigned index = 0; index < warpSize; ++index) {
    for (unsigned axis = 0; axis < 3; ++axis)
      registers[ThreadId + axis][index] = threadId[axis];
    for (unsigned axis = 0; axis < 3 && ++threadId[axis] == size[axis]; ++axis)
      threadId[axis] = 0;
  }
  firstThread = first;
  live = ~Mask(0) >>
         (warpSize - std::min<uint64_t>(warpSize, volume(size) - first));
  resumeAt.fill(0);
  for (auto &groups : copies)
    groups.clear();
  productReads.clear();
  hasFencedProducts = false;
  std::ranges::fill(local, poison);
}

void Warp::write(Register target, const Lanes &values) {
  Lanes &lanes = registers[target];
  if (active == ~Mask(0))
    lanes = values;
  else
    for (Mask rest = active; rest; rest &= rest - 1)
      lanes[std::countr_zero(rest)] = values[std::countr_zero(rest)];
}

Mask Warp::test(Register predicate) const {
  uint64_t found = 0;
  for (uint64_t index = 0; index < warpSize; ++index)
    found |= (registers[predicate][index] & 1) << index;
  return found;
}

void Warp::divert(unsigned target) {
  for (unsigned index = 0; index < warpSize; ++index)
    resumeAt[index] = active >> index & 1 ? target : resumeAt[index];
  path &= ~active;
  meeting = std::min(meeting, target);
}

void Warp::choosePath(Mask ready) {
  next = earliest(*this, ready);
  path = lanesAt(*this, ready, next);
  meeting = earliest(*this, ready & ~path);
}

void Warp::runPath() {
  const Instruction *code = block.launch.kernel.code.data();
  while (path && next < meeting) {
    const Instruction &instruction = code[next++];
    active = path;
    if (instruction.guard != Always)
      active &= test(instruction.guard) ^ -Mask(instruction.guardIsNegated);
    if (!active)
      continue;
    if (instruction.rounding != FE_TONEAREST)
      fesetround(instruction.rounding);
    instruction.run(*this, instruction);
    if (instruction.rounding != FE_TONEAREST)
      fesetround(FE_TONEAREST);
  }
  active = path;
  divert(next);
}

/// Releases a group that is complete. Nothing else can run, so one has to be.
void Warp::finishGathering() {
  for (Mask rest = gathering; rest;) {
    unsigned first = std::countr_zero(rest);
    Mask group = lanesAt(*this, rest, resumeAt[first]);
    if (!(awaited[first] & live & ~group)) {
      gathering &= ~group;
      return;
    }
    rest &= ~group;
  }
  blame(*this, gathering, "lanes that the mask names never arrive");
}

void Warp::run() {
  while (true) {
    if (Mask ready = live & ~atBarrier & ~gathering) {
      choosePath(ready);
      runPath();
    } else if (gathering) {
      finishGathering();
    } else {
      return;
    }
  }
}

namespace {
class Scheduler {
public:
  explicit Scheduler(const Launch &launch)
      : launch(launch), block{launch, {}, RaceDetector(launch.sharedBytes())},
        warpOrder((volume(launch.block) + warpSize - 1) / warpSize),
        random(launch.seed),
        // With no barrier, a warp ends before the next starts.
        warps(launch.kernel.hasBarriers ? warpOrder.size() : 1, Warp(block)) {
    std::iota(warpOrder.begin(), warpOrder.end(), 0);
    if (launch.order == Order::Backward)
      std::ranges::reverse(warpOrder);
  }

  void runGrid();
  /// Where the last step was taken.
  std::string position() const;

private:
  void runBlock();
  bool passBarrier();

  const Launch &launch;
  Block block;
  std::vector<unsigned> warpOrder;
  std::mt19937_64 random;
  std::vector<Warp> warps;
  Warp *current = nullptr;
  uint64_t blockIndex = 0;
};
} // namespace

void Scheduler::runGrid() {
  const char *profilePath = getenv("STANDIN_PROFILE");
  if (profilePath)
    block.profile.emplace();
  if (launch.module.arch >= 90 || launch.startsEarly)
    block.earlyStart.emplace(launch);
  // Steps of a size that is coprime to the count visit every block.
  uint64_t count = volume(launch.grid), step = 1;
  blockIndex = count - 1;
  if (launch.order == Order::Backward) {
    blockIndex = 0;
    step = count - 1;
  } else if (launch.order == Order::Shuffled) {
    blockIndex = random() % count;
    for (step = random() % count; std::gcd(step, count) != 1;)
      ++step;
  }
  for (uint64_t done = 0; done < count; ++done) {
    blockIndex = (blockIndex + step) % count;
    runBlock();
  }
  if (block.earlyStart)
    block.earlyStart->finish();
  if (profilePath) {
    std::ofstream file(profilePath, std::ios::app);
    block.profile->print(file, launch);
  }
}

void Scheduler::runBlock() {
  block.shared.assign(launch.sharedBytes(), poison);
  block.races.startBlock();
  if (block.earlyStart)
    block.earlyStart->startBlock();
  bool isStart = true;
  do {
    block.races.synchronizeBlock();
    if (launch.order == Order::Shuffled)
      std::ranges::shuffle(warpOrder, random);
    for (unsigned index : warpOrder) {
      current = &warps[index % warps.size()];
      if (isStart)
        current->start(coordinatesOf(blockIndex, launch.grid),
                       index * warpSize);
      current->laneOrder = launch.order == Order::Shuffled ? random() % warpSize
                           : launch.order == Order::Backward ? warpSize - 1
                                                             : 0;
      current->run();
    }
    isStart = false;
  } while (passBarrier());
}

/// Returns false if all threads have exited.
bool Scheduler::passBarrier() {
  auto waiting = std::ranges::find_if(warps, &Warp::atBarrier);
  if (waiting == warps.end())
    return false;
  current = &*waiting;
  unsigned barrier = current->resumeAt[std::countr_zero(current->atBarrier)];
  uint64_t arrived = 0;
  for (const Warp &warp : warps)
    arrived += std::popcount(lanesAt(warp, warp.atBarrier, barrier));
  if (arrived != volume(launch.block))
    blame(*current, current->atBarrier,
          concat("divergent barrier: ", arrived, " of ", volume(launch.block),
                 " threads arrive"));
  for (Warp &warp : warps)
    warp.atBarrier = 0;
  return true;
}

std::string Scheduler::position() const {
  unsigned line = launch.kernel.code[current->next - 1].line;
  unsigned lane = current->lane == Warp::noLane
                      ? std::countr_zero(current->active)
                      : current->lane;
  return concat("kernel ", launch.kernel.name, ", block ", blockIndex,
                ", thread ", current->firstThread + lane, ", PTX line ", line,
                ": ", launch.module.lines[line - 1]);
}

void standin::execute(const Launch &launch) {
  Scheduler scheduler(launch);
  try {
    scheduler.runGrid();
  } catch (Error &error) {
    error.message += "\n  in " + scheduler.position();
    throw;
  }
}
