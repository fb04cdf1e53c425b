//===- HoistInvariants.cpp - Work that every iteration would repeat -------===//

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Symbolic/Symbols.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_HOISTINVARIANTS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// What a step may keep in memory for a whole loop, beyond twice its operands.
static constexpr int64_t maxAddedBytes = 32 << 20;

static int64_t bytesOf(ArrayRef<Value> buffers) {
  int64_t bytes = 0;
  for (Value buffer : buffers)
    bytes += bufferType(buffer).getBytes().hint();
  return bytes;
}

/// Whether a branch only decides if a loop starts.
static bool isGuard(Operation *step) {
  auto branch = dyn_cast<IfOp>(step);
  return branch && !branch.getThenRegion().getOps<RepeatOp>().empty() &&
         branch.getBody(1)->without_terminator().empty();
}

namespace {
/// Sorts the steps of one loop, and of the loops in it.
class Hoister {
public:
  explicit Hoister(RepeatOp loop) : loop(loop) {
    loop.walk([&](BindOp bind) {
      llvm::append_range(bound, symbolsOf(bind.getSymbol().front()));
    });
    collect(*loop.getBody());
  }
  void run();

private:
  bool namesBoundSymbol(Operation *step) const;
  void collect(mlir::Block &block);

  RepeatOp loop;
  /// The symbols that get a new value in each iteration.
  SmallVector<Atom, 2> bound;
  std::vector<std::pair<Operation *, Effects>> candidates;
  llvm::DenseSet<Value> read, variant;
};
} // namespace

bool Hoister::namesBoundSymbol(Operation *step) const {
  bool found = false;
  auto search = [&](ArrayRef<Expr> exprs) {
    for (const Expr &expr : exprs)
      for (const Atom &symbol : symbolsOf(expr))
        found |= llvm::is_contained(bound, symbol);
  };
  if (!bound.empty())
    step->walk([&](Operation *op) {
      op->getAttrDictionary().walk(
          [&](prims::ExprsAttr exprs) { search(exprs.getValue()); });
      for (mlir::Type type : op->getOperandTypes())
        if (auto buffer = dyn_cast<BufferType>(type))
          search(buffer.getLength());
    });
  return found;
}

void Hoister::collect(mlir::Block &block) {
  for (Operation &step : block) {
    if (isa<RepeatOp>(step) || isGuard(&step)) {
      read.insert_range(step.getOperands());
      collect(step.getRegion(0).front());
      continue;
    }
    Effects effects(&step);
    bool mayMove = !isa<IfOp, CustomOp>(step) && !effects.writes.empty() &&
                   !namesBoundSymbol(&step) &&
                   bytesOf(effects.writes.getArrayRef()) <=
                       2 * bytesOf(effects.reads.getArrayRef()) + maxAddedBytes;
    read.insert_range(effects.reads);
    // A buffer from outside is a carry or a result. One that has been read
    // holds several values, one after another.
    for (Value buffer : effects.writes)
      if (!mayMove || buffer.getParentBlock() != &block ||
          read.contains(buffer))
        variant.insert(buffer);
    if (mayMove)
      candidates.emplace_back(&step, std::move(effects));
  }
}

void Hoister::run() {
  auto isVariant = [&](Value buffer) { return variant.contains(buffer); };
  auto stays = [&](const std::pair<Operation *, Effects> &candidate) {
    const Effects &effects = candidate.second;
    bool varies = llvm::any_of(effects.reads, isVariant) ||
                  llvm::any_of(effects.writes, isVariant);
    if (varies)
      variant.insert_range(effects.writes);
    return varies;
  };
  // A later step that stays can hold back an earlier writer of its buffer.
  for (size_t before = 0; before != candidates.size();) {
    before = candidates.size();
    llvm::erase_if(candidates, stays);
  }
  for (auto &[step, effects] : candidates) {
    for (Value buffer : effects.writes)
      if (loop->isAncestor(buffer.getDefiningOp()))
        buffer.getDefiningOp()->moveBefore(loop);
    step->moveBefore(loop);
  }
}

namespace {
struct HoistInvariants : impl::HoistInvariantsBase<HoistInvariants> {
  void runOnOperation() override {
    // In the aliased program, a write to one buffer can change another.
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      if (!mayAlias(function))
        function->walk<mlir::WalkOrder::PreOrder>(
            [](RepeatOp loop) { Hoister(loop).run(); });
  }
};
} // namespace
