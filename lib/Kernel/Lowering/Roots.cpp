//===- Roots.cpp - Which tensors go to memory -----------------------------===//
//
// Users come before their operands here, so that each value knows how often it
// would be computed if it were inlined. A root is not yet a cost: fusion takes
// it out of memory again where its users read it at the index it is written.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Roots.h"
#include "Scheduling/Scheduler.h"

#include "thunderc/Prims/Attention.h"
#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Prims/Source.h"
#include "thunderc/Prims/Weights.h"
#include "thunderc/Prims/Words.h"

using namespace thunderc;
using namespace thunderc::prims;

/// What storing an element and loading it again is worth, in instructions.
static constexpr int64_t roundTripCost = 12;
/// A load that goes to memory, on the same scale.
static constexpr int64_t loadCost = 4;
/// Bounds the recursion.
static constexpr unsigned maxDepth = 96;
/// The tensors that a nest may compute or load before fusion. LLVM's time grows
/// faster than a kernel does.
static constexpr size_t maxInlined = 256;
/// Each reshape can double the length of an index.
static constexpr unsigned maxReshapes = 4;
static constexpr size_t maxInlinedPieces = 8, minStackedPieces = 3;
/// A cat reads each piece at another index, so a cat of cats multiplies their
/// code.
static constexpr unsigned maxCopiesOfCat = 16;
/// A table up to this size stays in cache.
static constexpr double maxTableBytes = 1 << 20;
/// Past this, loading a value in each iteration may cost more than computing
/// it.
static constexpr double maxHoistedElements = 4 << 20;

namespace {
/// One pass over a value's elements. Elementwise ops inherit their users'
/// passes, so that a diamond of them counts once.
struct Use {
  Operation *reader;
  double elements;
  unsigned copies;
};

struct Demand {
  void add(Use use) {
    if (llvm::none_of(uses,
                      [&](Use old) { return old.reader == use.reader; })) {
      elements += use.elements;
      copies += use.copies;
      uses.push_back(use);
    }
    // Past a few readers only the totals matter.
    if (uses.size() > 4)
      uses.assign(1, {use.reader, elements, copies});
  }

  SmallVector<Use, 2> uses;
  double elements = 0;
  unsigned copies = 0, depth = 0, reshapes = 0;
  /// Whether a reader runs in every call, not just at compile time.
  bool atRunTime = false;
  /// Whether it is needed in each iteration of a loop that does not change it.
  bool isInvariant = false;
  /// Whether it is only ever a factor of products.
  bool isFactor = true;
  /// The same, or a table that rows are looked up in.
  bool isFactorOrTable = true;
};

/// The ops of a function in the order of its text, regions included.
struct Listing {
  explicit Listing(mlir::Block &body) { add(body, 0); }
  void add(mlir::Block &block, unsigned loops);
  /// The depth of the innermost loop that changes a value.
  unsigned loopDepthOf(Value value) const {
    Operation *op = value.getDefiningOp();
    return facts.lookup(op ? op : &value.getParentBlock()->back()).loopDepth;
  }

  struct Facts {
    size_t position = 0;
    unsigned loopDepth = 0;
  };
  std::vector<Operation *> ops;
  llvm::DenseMap<Operation *, Facts> facts;
};
} // namespace

void Listing::add(mlir::Block &block, unsigned loops) {
  facts[&block.back()].loopDepth = loops;
  for (Operation &op : block) {
    unsigned loopDepth =
        isControl(&op) || isa<CustomOp>(op) || op.getNumResults() == 0 ? loops
                                                                       : 0;
    for (Value operand : op.getOperands())
      loopDepth = std::max(loopDepth, loopDepthOf(operand));
    facts[&op] = {ops.size(), loopDepth};
    ops.push_back(&op);
    for (mlir::Region &region : op.getRegions())
      add(region.front(), loops + isa<WhileOp>(op));
  }
}

/// Whether arithmetic makes the tensor, and not just views and casts.
static bool isComputed(Value tensor) {
  Operation *op = Source::of(tensor).tensor.getDefiningOp();
  return isa_and_present<ConvertOp>(op) ? isComputed(op->getOperand(0))
                                        : isa_and_present<ElementwiseOp>(op);
}

bool kernel::isWideCat(Operation *op) {
  auto cat = dyn_cast<CatOp>(op);
  if (!cat || op->getNumOperands() > maxInlinedPieces)
    return bool(cat);
  // The rows of a stack are stored side by side, and share what they can.
  size_t dim = cat.getDim();
  return op->getNumOperands() >= minStackedPieces &&
         product(sizesOf(cat).drop_front(dim + 1)).hint() > maxShortStride &&
         llvm::all_of(op->getOperands(), [&](Value piece) {
           return sizesOf(piece)[dim] == 1 && isComputed(piece);
         });
}

static bool needsBuffer(Operation *op) {
  return isa<ReduceOp, DotOp, ScanOp, ArgsortOp, ScatterOp, ConstantOp,
             AttentionOp, WeightOp, PackOp, WordDotOp, CustomOp>(op) ||
         isControl(op) || kernel::isWideCat(op);
}

static bool isElementwise(Operation *op) {
  return isa<ElementwiseOp, ConvertOp, BitcastOp, CloneOp>(op);
}

static bool isFree(Operation *op) {
  return isa<IndexingOp, AsStridedOp, FullOp, IotaOp>(op);
}

/// Whether a reshape does more than add or drop dimensions of size 1.
static bool regroups(Operation *op) {
  auto withoutOnes = [](Value tensor) {
    return llvm::filter_to_vector(sizesOf(tensor),
                                  [](const Expr &size) { return size != 1; });
  };
  auto reshape = dyn_cast<ReshapeOp>(op);
  return reshape &&
         !llvm::equal(withoutOnes(reshape.getInput()), withoutOnes(reshape));
}

static double elementsOf(Value tensor) {
  return static_cast<double>(typeOf(tensor).getNumElements().hint());
}

/// Whether an element costs more than `budget`, loads included.
static bool costsMoreThan(Value value, int64_t budget) {
  constexpr size_t maxVisited = 24;
  llvm::SmallSetVector<Value, maxVisited> values;
  values.insert(value);
  for (size_t k = 0; k < values.size(); ++k) {
    Operation *op = values[k].getDefiningOp();
    if (!op || needsBuffer(op)) {
      budget -= loadCost;
    } else if (isa<BroadcastInDimOp>(op) &&
               elementsOf(values[k]) > elementsOf(op->getOperand(0))) {
      // What it repeats is either cheap or gets a buffer, which stays in cache.
      --budget;
    } else {
      budget -= isFree(op) ? 0 : kernel::costOf(op);
      values.insert_range(op->getOperands());
    }
    if (budget < 0 || values.size() > maxVisited)
      return true;
  }
  return false;
}

/// Whether a product could store the value in place of its own result.
static bool followsProduct(Value value) {
  constexpr unsigned maxSteps = 12;
  llvm::SmallSetVector<Value, 32> values;
  values.insert(value);
  for (size_t k = 0, depth = 0; depth <= maxSteps; ++depth)
    for (size_t end = values.size(); k < end; ++k) {
      Operation *op = values[k].getDefiningOp();
      if (isa_and_present<DotOp, WordDotOp>(op))
        return true;
      if (op && values.size() < maxInlined &&
          (isElementwise(op) || isa<ReshapeOp, TransposeOp>(op)))
        values.insert_range(op->getOperands());
    }
  return false;
}

static bool isWorthStoring(Value value, const Demand &demand) {
  double repeats = demand.elements / elementsOf(value);
  // Its operand is the one to store: that can fuse with what makes it, or is
  // narrower.
  if (value.getDefiningOp<PadOp>() ||
      (value.getDefiningOp<ConvertOp>() && dtypeOf(value) == DType::F64))
    return false;
  if (repeats >= 1.5 && followsProduct(value))
    return true;
  if (demand.isInvariant && elementsOf(value) <= maxHoistedElements)
    repeats = INFINITY;
  // Slices that share out a value repeat none of its work, only its code.
  if (repeats < 1.5 && demand.copies <= 2)
    return false;
  return costsMoreThan(value, repeats > 4 ? roundTripCost * 2 / 3
                                          : roundTripCost + loadCost);
}

/// Whether a stack is read transposed in so many places that each would gather,
/// as between the halves of a Fourier transform.
static bool isTransposedOften(Operation *op, const Demand &demand) {
  constexpr int64_t minExtent = 8;
  constexpr unsigned maxCopies = 2;
  auto transpose = dyn_cast<TransposeOp>(op);
  if (!transpose || demand.copies <= maxCopies)
    return false;
  Value input = transpose.getInput();
  Operation *source = Source::of(input).tensor.getDefiningOp();
  return source && kernel::isWideCat(source) &&
         transpose.getPermutation().back() != std::ssize(sizesOf(input)) - 1 &&
         sizesOf(input).back().hint() >= minExtent &&
         sizesOf(transpose).back().hint() >= minExtent;
}

/// A GPU is short of bandwidth, and its tensor cores take narrow factors. So it
/// stores no widened value, and no matrix that unroll-rows will compute once
/// for all of a few rows, as one from quantised weights.
static bool isBetterInlined(Operation *op, const Demand &demand,
                            const kernel::TargetTraits &traits) {
  Value value = op->getResult(0);
  if (traits.maxRowsForInlinedFactor != 0 && demand.isFactor &&
      demand.copies == 1 &&
      demand.elements <= static_cast<double>(traits.maxRowsForInlinedFactor) *
                             elementsOf(value))
    return true;
  return traits.storesNarrow && isa<ConvertOp>(op) &&
         info(dtypeOf(op->getOperand(0))).bytes < info(dtypeOf(value)).bytes;
}

/// Whether it rounds a product's sums, with at most a bias or a scale between.
static bool roundsProduct(Operation *op) {
  auto isSum = [](auto &self, Value value, int steps) -> bool {
    Operation *source = value.getDefiningOp();
    if (!source || isa<DotOp>(source))
      return source != nullptr;
    return steps > 0 && isa<ElementwiseOp, ReshapeOp, TransposeOp>(source) &&
           llvm::any_of(source->getOperands(), [&](Value operand) {
             return self(self, operand, steps - 1);
           });
  };
  constexpr int maxSteps = 8;
  return isa<ConvertOp>(op) && isHalf(dtypeOf(op->getResult(0))) &&
         isSum(isSum, op->getOperand(0), maxSteps);
}

static double bytesOf(Value tensor) {
  return elementsOf(tensor) * info(dtypeOf(tensor)).bytes;
}

/// For each constant, the bytes that its users would load if it were inlined.
static llvm::DenseMap<Value, double> sourceBytesOfConstants(Operation *root) {
  llvm::DenseSet<Value> constants = findConstants(root);
  llvm::DenseMap<Value, double> sources;
  root->walk([&](Operation *op) {
    if (op->getNumResults() == 0 || !constants.contains(op->getResult(0)))
      return;
    double bytes = 0, own = bytesOf(op->getResult(0));
    for (Value operand : op->getOperands())
      bytes = isa<CatOp>(op) ? bytes + sources.lookup(operand)
                             : std::max(bytes, sources.lookup(operand));
    // A field of a word is a part of it, and the word is stored anyway.
    if (auto shift = dyn_cast<ElementwiseOp>(op);
        shift && shift.getFunction() == Function::ShiftRight)
      bytes /= 2;
    sources[op->getResult(0)] = needsBuffer(op) ? own : std::min(bytes, own);
  });
  return sources;
}

/// Whether a call is better off loading a constant than computing it. That
/// rules out widened and broadcast weights, and masks that are index
/// arithmetic.
static bool isWorthFolding(Value value, double sourceBytes) {
  if (isa<CloneOp, BitcastOp>(value.getDefiningOp()))
    return false;
  return bytesOf(value) <= sourceBytes * 1.25 ||
         (bytesOf(value) <= maxTableBytes && is(dtypeOf(value), Floats) &&
          costsMoreThan(value, roundTripCost));
}

/// Whether a constant is a wider form of a narrow weight, as a dequantised one
/// is. Those who chose the narrow form want its size, whatever that costs.
static bool widensWeight(Value value, double sourceBytes) {
  constexpr double maxGrowth = 16;
  return bytesOf(value) > sourceBytes * 1.25 &&
         bytesOf(value) <= sourceBytes * maxGrowth;
}

/// Whether the op writes to an argument. A loop that does so anywhere counts
/// from its start, since each iteration follows the writes of the one before.
static bool commits(Operation *op) {
  return isa<CommitOp, WhileOp>(op) && op->walk([](CommitOp) {
                                           return mlir::WalkResult::interrupt();
                                         }).wasInterrupted();
}

static bool outlivesCommit(Value value, Operation *nextCommit,
                           const Listing &listing) {
  return nextCommit && llvm::any_of(value.getUsers(), [&](Operation *user) {
           return listing.facts.at(nextCommit).position <
                  listing.facts.at(user).position;
         });
}

/// How many tensors a nest for the value would compute or load, views and
/// constants aside. It stops counting past the most.
static size_t countInlined(Value value, const llvm::DenseSet<Value> &roots) {
  llvm::SmallSetVector<Value, 32> values;
  values.insert(value);
  size_t count = 0;
  for (size_t k = 0; k < values.size() && count <= maxInlined; ++k) {
    Operation *op = values[k].getDefiningOp();
    bool isLoaded = !op || needsBuffer(op) || roots.contains(values[k]);
    count += isLoaded || !isFree(op);
    if (!isLoaded)
      values.insert_range(op->getOperands());
  }
  return count;
}

/// Adds roots where an expression is too wide, as a large tree of sums is.
static void cutWideExpressions(const Listing &listing,
                               llvm::DenseSet<Value> &roots) {
  // Upper bounds, in which an operand counts once for each path to it.
  llvm::DenseMap<Value, size_t> bounds;
  for (Operation *op : listing.ops) {
    if (op->getNumResults() == 0 || needsBuffer(op) ||
        roots.contains(op->getResult(0)))
      continue;
    Value value = op->getResult(0);
    size_t count = !isFree(op);
    for (Value operand : op->getOperands())
      count += bounds.lookup_or(operand, 1);
    if (count > maxInlined)
      count = countInlined(value, roots);
    if (count > maxInlined && !isFree(op) && !typeOf(value).isEmpty())
      roots.insert(value);
    else
      bounds[value] = count;
  }
}

/// An op's operands. For attention, what modifies its scores is a part of it,
/// as far as that has their shape.
static SmallVector<Value> readsOf(Operation &op) {
  SmallVector<Value> reads(op.getOperands());
  auto attention = dyn_cast<AttentionOp>(op);
  if (!attention || !attention.getModified())
    return reads;
  reads.pop_back_n(2);
  llvm::SetVector<Value> values;
  values.insert(attention.getModified());
  for (size_t k = 0; k < values.size(); ++k) {
    Operation *source = values[k].getDefiningOp();
    if (values[k] == attention.getScores() ||
        isa_and_present<FullOp, IotaOp>(source))
      continue;
    if (source && !needsBuffer(source) && values.size() < maxInlined / 2 &&
        sizesOf(values[k]) == sizesOf(attention.getScores()))
      values.insert_range(source->getOperands());
    else
      reads.push_back(values[k]);
  }
  return reads;
}

llvm::DenseSet<Value> kernel::findRoots(mlir::Block &body,
                                        llvm::DenseSet<Value> wanted,
                                        bool eager,
                                        const TargetTraits &traits) {
  llvm::DenseSet<Value> roots = std::move(wanted);
  llvm::DenseMap<Value, Demand> demands;
  llvm::DenseMap<Value, double> constants =
      sourceBytesOfConstants(body.getParentOp());
  Operation *nextCommit = nullptr;
  Listing listing(body);

  for (Operation &op : llvm::make_pointee_range(llvm::reverse(listing.ops))) {
    auto isInvariant = [&](Value operand) {
      return listing.loopDepthOf(operand) < listing.facts.at(&op).loopDepth;
    };
    if (commits(&op))
      nextCommit = &op;
    // These read their operands from memory.
    if (isa<CommitOp, prims::CheckOp, prims::ArgsortOp, prims::BindOp, YieldOp,
            prims::CustomOp>(op) ||
        isControl(&op))
      for (Value operand : op.getOperands()) {
        demands[operand].add({&op, elementsOf(operand), 1});
        demands[operand].isFactor = demands[operand].isFactorOrTable = false;
        demands[operand].isInvariant |= isInvariant(operand);
      }
    if (op.getNumResults() == 0 || isControl(&op) || isa<prims::CustomOp>(op))
      continue;

    Value value = op.getResult(0);
    Demand demand = demands.lookup(value);
    if (typeOf(value).isEmpty() ||
        (demand.uses.empty() && !roots.contains(value)))
      continue;
    // A view may be far larger than its operand, so it is the last resort.
    bool isTooDeep = demand.depth > (isFree(&op) ? 2 : 1) * maxDepth ||
                     (regroups(&op) && demand.reshapes >= maxReshapes) ||
                     (isa<CatOp>(op) && demand.copies > maxCopiesOfCat);
    // A root is the caller's memory, so it is written in each call.
    bool isConstant = constants.contains(value) && !roots.contains(value);
    bool staysNarrow = isConstant && demand.isFactorOrTable &&
                       widensWeight(value, constants.at(value));
    if (needsBuffer(&op) || isTooDeep || isTransposedOften(&op, demand) ||
        (traits.storesNarrow && roundsProduct(&op)) ||
        (!isConstant && !isa<FullOp, IotaOp>(op) &&
         outlivesCommit(value, nextCommit, listing)) ||
        (!isFree(&op) && !staysNarrow &&
         !isBetterInlined(&op, demand, traits) &&
         (eager || isWorthStoring(value, demand) ||
          (isConstant && demand.atRunTime &&
           isWorthFolding(value, constants.at(value))))))
      roots.insert(value);
    if (roots.contains(value)) {
      demand = {};
      demand.add({&op, elementsOf(value), 1});
    }

    for (Value operand : readsOf(op)) {
      // Attention only loads its operands, so what they are views of needs a
      // buffer.
      if (isa<prims::AttentionOp>(op))
        roots.insert(Source::of(operand).tensor);
      Demand &passed = demands[operand];
      passed.atRunTime |= demand.atRunTime || !isConstant;
      passed.isInvariant |= demand.isInvariant || isInvariant(operand);
      passed.isFactor &=
          isa<DotOp>(op) || (demand.isFactor && !roots.contains(value));
      passed.isFactorOrTable &=
          isa<DotOp, WordDotOp, GatherOp>(op) ||
          (demand.isFactorOrTable && !roots.contains(value));
      passed.depth = std::max(passed.depth, demand.depth + 1);
      passed.reshapes =
          std::max(passed.reshapes, demand.reshapes + regroups(&op));
      if (isElementwise(&op))
        llvm::for_each(demand.uses, [&](Use use) { passed.add(use); });
      else if (needsBuffer(&op))
        passed.add({&op, elementsOf(operand), 1});
      else if (isa<CatOp, PadOp>(op))
        passed.add(
            {&op, demand.elements * elementsOf(operand) / elementsOf(value),
             demand.copies * static_cast<unsigned>(
                                 llvm::count(op.getOperands(), operand))});
      else
        passed.add({&op, demand.elements, demand.copies});
    }
  }
  cutWideExpressions(listing, roots);
  return roots;
}
