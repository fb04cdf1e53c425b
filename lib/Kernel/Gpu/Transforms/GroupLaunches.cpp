//===- GroupLaunches.cpp - Several nests in one kernel --------------------===//
//
// Each launch that waits for another costs a GPU a microsecond or two, which is
// more than the small nests of a layer take.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Step.h"
#include "Gpu/Transforms/Launches.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Version.h"
#include "thunderc/Prims/Entry.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_GROUPLAUNCHES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// How far back a nest may move, in launches. Its results live that much
/// longer.
static constexpr size_t window = 8;
/// Bound a kernel's code, and its parameters.
static constexpr size_t maxNests = 8, maxBuffers = 64;
/// A nest that touches more runs long enough to deserve its own registers.
static constexpr int64_t maxSmallBytes = 8 << 20;
/// One of so few positions does not mind the blocks of a product.
static constexpr int64_t maxTinyPositions = 32 << 10;
/// Every block repeats a prologue, so both have to be small.
static constexpr int64_t maxProloguePositions = 8 << 10,
                         maxPrologueBytes = 32 << 10,
                         maxRowsAfterPrologue = 32 << 10;

namespace {
enum class Role : uint8_t {
  Alone,
  /// These two join any launch but, if small, one on tensor cores.
  Tiny,
  Small,
  MatrixVector,
  TensorCore,
};

struct Group : Step {
  Group(Operation *op, Role role) : Step(op), role(role), members{op} {
    // A deferred check does not hold back the writes to arguments.
    effects.reads.remove(Value());
  }
  bool accepts(const Group &other) const;
  void add(const Group &other);

  Role role;
  SmallVector<Operation *> members;
};
} // namespace

/// Later nests may rely on a size that it binds or checks.
static bool isBarrier(Operation *step) {
  return isa<BindOp, IfOp, RepeatOp, CheckOp>(step) && !asDeferredCheck(step);
}

static Role roleOf(Operation *step) {
  auto nest = dyn_cast<NestOp>(step);
  auto schedule =
      nest ? dyn_cast_if_present<GpuSchedule>(nest.getScheduleAttr()) : nullptr;
  if (!schedule || Version::of(nest).runs != 1)
    return Role::Alone;
  if (isa<GpuTensorCoreAttr>(schedule))
    return Role::TensorCore;
  // These kinds have any number of teams in a block.
  if (!isa<GpuPointwiseAttr, GpuScatterAttr, GpuRowAttr, GpuColumnAttr>(
          schedule) ||
      schedule.getTeam() * schedule.getTeamStride() > usualThreads)
    return Role::Alone;
  Analysis analysis(nest);
  if (isMatrixVector(analysis, {nest.getScheduleAttr()}))
    return Role::MatrixVector;
  // The smallest block on tensor cores has half the usual threads.
  if (analysis.maxCount(analysis.allAxes()) <= maxTinyPositions &&
      schedule.getTeam() * schedule.getTeamStride() <= usualThreads / 2 &&
      analysis.reductions.empty())
    return Role::Tiny;
  return analysis.footprint() <= maxSmallBytes ? Role::Small : Role::Alone;
}

bool Group::accepts(const Group &other) const {
  auto [lesser, greater] = std::minmax(role, other.role);
  size_t buffers = effects.reads.size() + effects.writes.size() +
                   other.effects.reads.size() + other.effects.writes.size();
  if (lesser == Role::Alone || members.size() == maxNests ||
      buffers > maxBuffers)
    return false;
  return greater != Role::TensorCore || lesser == Role::Tiny ||
         lesser == Role::TensorCore;
}

void Group::add(const Group &other) {
  role = std::max(role, other.role);
  members.push_back(other.op);
  effects.reads.insert_range(other.effects.reads);
  effects.writes.insert_range(other.effects.writes);
}

/// The steps that read what a nest writes, if it could be their prologue.
static SmallVector<Operation *> findReaders(Operation *step) {
  auto nest = dyn_cast<NestOp>(step);
  if (!nest || !llvm::is_contained({Role::Tiny, Role::Small}, roleOf(nest)))
    return {};
  Analysis analysis(nest);
  if (analysis.isOrdered() || analysis.isCut ||
      !product(analysis.extents).isConstant() ||
      analysis.count(analysis.allAxes()) > maxProloguePositions)
    return {};
  SmallVector<Operation *> readers;
  Effects effects(nest);
  int64_t bytes = 0;
  for (Value buffer : effects.writes) {
    Expr size = bufferType(buffer).getBytes();
    bytes += size.hint();
    if (!buffer.getDefiningOp<AllocOp>() || !size.isConstant() ||
        bytes > maxPrologueBytes || effects.reads.contains(buffer))
      return {};
    for (Operation *user : buffer.getUsers()) {
      if (user->getParentOp() == nest)
        continue;
      if (!isa<LoadOp>(user) ||
          roleOf(user->getParentOp()) != Role::MatrixVector)
        return {};
      Analysis reader(cast<NestOp>(user->getParentOp()));
      if (reader.maxCount(reader.allAxes() & ~reader.reducedAxes()) >
          maxRowsAfterPrologue)
        return {};
      readers.push_back(user->getParentOp());
    }
  }
  return readers;
}

/// The earliest group that the step can join. A tiny one that waits for nothing
/// takes the latest, so that all the layers of a model are grouped alike.
static Group *findGroup(llvm::MutableArrayRef<Group> groups,
                        const Group &step) {
  Group *earliest = nullptr, *latest = nullptr;
  for (Group &group : llvm::reverse(groups.take_back(window))) {
    if (step.mustFollow(group) || isBarrier(group.op))
      return earliest;
    if (group.accepts(step)) {
      earliest = &group;
      latest = latest ? latest : earliest;
    }
  }
  return step.role == Role::Tiny ? latest : earliest;
}

/// Takes out the nest that can be the prologue of the group at `index`.
static Operation *takePrologue(llvm::MutableArrayRef<Group> groups,
                               size_t index) {
  ArrayRef<Operation *> members = groups[index].members;
  for (size_t k = index; k-- > index - std::min(index, window);) {
    if (isBarrier(groups[k].op))
      break;
    SmallVector<Operation *> readers;
    if (groups[k].members.size() == 1)
      readers = findReaders(groups[k].members.front());
    auto overwritesInput = [&](const Group &later) {
      return llvm::any_of(later.effects.writes, [&](Value buffer) {
        return buffer && groups[k].effects.reads.contains(buffer);
      });
    };
    if (!readers.empty() &&
        llvm::all_of(
            readers,
            [&](Operation *op) { return llvm::is_contained(members, op); }) &&
        llvm::none_of(groups.slice(k + 1, index - k), overwritesInput))
      return groups[k].members.pop_back_val();
  }
  return nullptr;
}

static void group(mlir::Block &block, GpuAttr gpu) {
  std::vector<Group> groups;
  for (Operation &op : block.without_terminator()) {
    if (op.getNumResults() != 0)
      continue;
    Group step(&op, findReaders(&op).empty() ? roleOf(&op) : Role::Alone);
    if (Group *group = findGroup(groups, step))
      group->add(step);
    else
      groups.push_back(std::move(step));
  }

  SmallVector<Operation *> prologues(groups.size());
  for (auto [index, group] : llvm::enumerate(groups))
    if (group.role == Role::MatrixVector)
      prologues[index] = takePrologue(groups, index);
  // Each launch goes where its first nest was, and a prologue comes down to it.
  for (auto [group, prologue] : llvm::zip_equal(groups, prologues)) {
    if (group.members.size() < 2 && !prologue)
      continue;
    mlir::OpBuilder b(group.op);
    auto launch = LaunchOp::create(b, group.op->getLoc(), prologue != nullptr);
    LaunchOp::ensureTerminator(launch.getRegion(), b, launch.getLoc());
    if (prologue)
      prologue->moveBefore(launch.getBody()->getTerminator());
    for (Operation *member : group.members)
      member->moveBefore(launch.getBody()->getTerminator());
    scheduleTogether(launch, gpu);
  }
}

namespace {
struct GroupLaunches : impl::GroupLaunchesBase<GroupLaunches> {
  void runOnOperation() override {
    GpuAttr gpu = gpuOf(getOperation());
    // In the aliased program, different buffers can be the same memory.
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      if (!mayAlias(function))
        forEachBlock(function, [&](mlir::Block &block) { group(block, gpu); });
  }
};
} // namespace
