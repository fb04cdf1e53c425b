//===- Ops.cpp - Verifiers and effects of the kernel dialect --------------===//

#include "thunderc/Kernel/Ops.h"
#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/Machine.h"
#include "thunderc/Kernel/Product.h"
#include "thunderc/Kernel/TensorProduct.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::LogicalResult;

LogicalResult
BufferType::verify(function_ref<mlir::InFlightDiagnostic()> emitError,
                   prims::TensorType content) {
  if (content.getRank() != 1 || is(content.getDtype(), Complexes))
    return emitError() << "a buffer has one dimension of real elements";
  return mlir::success();
}

LogicalResult DataOp::verify() {
  auto values = cast<mlir::DenseArrayAttr>(getValues());
  DType dtype = isa<mlir::DenseF64ArrayAttr>(values) ? DType::F64 : DType::I64;
  if (getType() != BufferType::get(getContext(), dtype, values.size()))
    return emitOpError("has a type that its values do not fill");
  return mlir::success();
}

LogicalResult GemmOp::verify() {
  DType dtype = getLhs().getType().getDtype();
  if (!is(dtype, Floats) || getRhs().getType().getDtype() != dtype ||
      !llvm::is_contained({dtype, computeType(dtype)},
                          getResult().getType().getDtype()) ||
      !llvm::all_equal({size_t{4}, getSizes().size(), getLhsPlace().size(),
                        getRhsPlace().size(), getResultPlace().size()}))
    return emitOpError(
        "needs matching float dtypes, and four figures in each list");
  return mlir::success();
}

static bool namesOnlyItsVariables(IndexedOp op, size_t rank) {
  bool valid =
      op.getExprsAttr().getValue().size() == op.getPositions().size() + 1;
  if (valid)
    op.getIndex().walk([&](const Atom &atom) {
      valid &= atom.kind != AtomKind::Axis || atom.id < rank;
      valid &=
          atom.kind != AtomKind::Dynamic || atom.id < op.getPositions().size();
    });
  return valid;
}

static bool hasMatchingDtypes(Operation *op) {
  using prims::dtypeOf;
  if (auto load = dyn_cast<LoadOp>(op))
    return dtypeOf(load) == load.getBuffer().getType().getDtype();
  if (auto store = dyn_cast<StoreOp>(op))
    return dtypeOf(store.getValue()) == store.getBuffer().getType().getDtype();
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return llvm::all_of(op->getOperands(), [&](Value operand) {
      return dtypeOf(operand) == dtypeOf(reduce);
    });
  if (isa<IndexOp, NonNegativeOp>(op))
    return dtypeOf(op->getResult(0)) ==
           (isa<IndexOp>(op) ? DType::I64 : DType::Bool);
  return true;
}

/// Whether the emitters could follow the schedule at all.
static bool fits(ScheduleAttr schedule, NestOp nest) {
  auto rank = static_cast<int64_t>(nest.getExtents().size());
  auto within = [](int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
  };
  ScheduleKind kind = schedule.getKind();
  bool isTiled = kind == ScheduleKind::Transpose;
  bool isGpu = Machine::read(nest->getParentOfType<mlir::ModuleOp>()).isGpu;
  bool reduces = kind >= ScheduleKind::Row && kind <= ScheduleKind::Scan;
  int64_t leastAxis = reduces && kind != ScheduleKind::Scan ? 0 : -1;
  return within(schedule.getAxis(), isTiled ? 0 : leastAxis, rank - 1) &&
         within(schedule.getTileAxis(), isTiled ? 0 : -1, rank - 1) &&
         within(schedule.getLanes(), 1, 128) &&
         llvm::isPowerOf2_64(schedule.getLanes()) &&
         within(schedule.getTile(), 1, 1024) &&
         within(schedule.getTeam(), 1, 1024) &&
         within(schedule.getThreads(), 0, isGpu ? 1024 : INT32_MAX) &&
         within(schedule.getBlock(), kind == ScheduleKind::Transpose && !isGpu,
                1 << 14) &&
         reduces != nest.getOps<ReduceOp>().empty() &&
         (isGpu || kind != ScheduleKind::TensorCore) &&
         (kind != ScheduleKind::RowColumn ||
          (nest.getCut() && nest.getCut() != schedule.getAxis()));
}

/// The same for a contraction, in a nest that is otherwise valid.
static bool fitsProduct(ScheduleAttr schedule, NestOp nest) {
  Analysis analysis(nest);
  std::optional<Product> product = Product::of(analysis, schedule.getAxis());
  int64_t vectors = schedule.getVectors(), depth = schedule.getDepth();
  if (!product || vectors < 1 || vectors > 16 || depth < 1 || depth > 1 << 12 ||
      schedule.getBlock() < 1 || schedule.getLanes() < 2 ||
      schedule.getTileAxis() != -1)
    return false;
  auto isWhole = [&](Value operand) {
    return product->hasWholePanels(operand, vectors * schedule.getLanes());
  };
  bool isStaged = schedule.getKeep() != 0;
  return isWhole(product->left) &&
         (isStaged || llvm::all_of(product->rights, isWhole)) &&
         (schedule.getPairs() == 0 ||
          (isStaged && depth % 2 == 0 && product->hasPairs() &&
           product->findLeftRuns(/*narrow=*/true)));
}

static bool isTileSide(int64_t size) {
  return size >= 16 && size <= 256 && llvm::isPowerOf2_64(size);
}

static LogicalResult verifyTensorCores(ScheduleAttr schedule, NestOp nest) {
  Analysis analysis(nest);
  std::optional<TensorProduct> product = TensorProduct::readyOf(
      analysis, Machine::read(nest->getParentOfType<mlir::ModuleOp>()));
  if (!product)
    return nest.emitOpError("is no product that tensor cores can read");
  int64_t width = schedule.getColumns() * std::ssize(product->rights());
  if (!isTileSide(schedule.getRows()) || !isTileSide(schedule.getColumns()) ||
      !isTileSide(width))
    return nest.emitOpError(
        "needs a tile whose sides are powers of 2 from 16 to 256");
  WarpGrid grid(schedule.getRows(), width);
  if (schedule.getThreads() != grid.threads() ||
      schedule.getColumns() * stepBytes < grid.threads() * chunkBytes)
    return nest.emitOpError("has a tile for ")
           << grid.threads()
           << " threads, with a chunk of each factor for each";
  if (schedule.getStages() < 2 || schedule.getStages() > 16 ||
      grid.sharedBytes(schedule.getStages()) > mostSharedBytesOnHopper ||
      grid.sharedBytes(2) > mostSharedBytes)
    return nest.emitOpError("needs two stages or more, within ")
           << mostSharedBytesOnHopper
           << " bytes of shared memory, and two within " << mostSharedBytes;
  if (schedule.getAxis() != product->columns.back() ||
      schedule.getLanes() > 8 || schedule.getBlock() < 1 ||
      !provablyDivides(schedule.getLanes(),
                       analysis.extents[schedule.getAxis()]))
    return nest.emitOpError("needs whole vectors along its innermost columns");
  return mlir::success();
}

LogicalResult NestOp::verifyRegions() {
  size_t rank = getExtents().size();
  auto isAxis = [&](int64_t axis) { return static_cast<size_t>(axis) < rank; };
  if (rank >= prims::TensorType::maxRank ||
      llvm::any_of(getExtents(), [](auto &e) { return provablyLess(e, 1); }))
    return emitOpError("needs fewer than 64 axes, none of them empty");
  if (std::optional<uint64_t> cut = getCut();
      cut && (*cut == 0 || *cut >= rank))
    return emitOpError("cuts an axis that it cannot");

  if (getScheduleAttr() && !fits(getScheduleAttr(), *this))
    return emitOpError("has a schedule that does not fit it");

  for (Operation &op : *getBody()) {
    if (!isa<IndexedOp, ReduceOp, prims::FullOp, prims::ElementwiseOp,
             prims::ConvertOp, prims::BitcastOp>(op) ||
        llvm::any_of(op.getResults(), [](Value result) {
          return !prims::sizesOf(result).empty() ||
                 is(prims::dtypeOf(result), Complexes);
        }))
      return op.emitOpError("is not scalar code");
    auto indexed = dyn_cast<IndexedOp>(op);
    auto reduce = dyn_cast<ReduceOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    if ((indexed && !namesOnlyItsVariables(indexed, rank)) ||
        (reduce && !llvm::all_of(reduce.getAxes(), isAxis)) ||
        (store && store.getSerial() &&
         !llvm::all_of(*store.getSerial(), isAxis)))
      return op.emitOpError("names a variable that is not in scope");
    if (!hasMatchingDtypes(&op))
      return op.emitOpError("has dtypes that do not match");
  }
  if (ScheduleAttr schedule = getScheduleAttr();
      schedule && schedule.getKind() == ScheduleKind::Contraction &&
      !fitsProduct(schedule, *this))
    return emitOpError("has a schedule that does not fit it");
  if (ScheduleAttr schedule = getScheduleAttr();
      schedule && schedule.getKind() == ScheduleKind::TensorCore)
    return verifyTensorCores(schedule, *this);
  return mlir::success();
}

static void addEffects(Operation *step, Effects &effects) {
  auto &[reads, writes] = effects;
  if (auto nest = dyn_cast<NestOp>(step)) {
    for (Operation &op : *nest.getBody()) {
      if (auto load = dyn_cast<LoadOp>(op))
        reads.insert(load.getBuffer());
      if (auto store = dyn_cast<StoreOp>(op))
        writes.insert(store.getBuffer());
    }
  } else if (auto gemm = dyn_cast<GemmOp>(step)) {
    reads.insert_range(ValueRange{gemm.getLhs(), gemm.getRhs()});
    writes.insert(gemm.getResult());
  } else if (auto attention = dyn_cast<AttentionOp>(step)) {
    for (Value buffer : step->getOperands())
      (buffer == attention.getResult() || buffer == attention.getScratch() ||
               buffer == attention.getArrivals()
           ? writes
           : reads)
          .insert(buffer);
  } else if (auto sort = dyn_cast<ArgsortOp>(step)) {
    reads.insert(sort.getKeys());
    writes.insert(sort.getOrder());
  } else {
    reads.insert_range(step->getOperands());
    for (mlir::Region &region : step->getRegions())
      for (Operation &inner : region.getOps())
        addEffects(&inner, effects);
  }
}

Effects::Effects(Operation *step) { addEffects(step, *this); }
