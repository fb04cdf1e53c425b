//===- Ops.cpp - Verifiers and effects of the kernel dialect --------------===//

#include "thunderc/Kernel/Ops.h"
#include "IR/Requirements.h"

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Kernel/Targets.h"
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

bool kernel::hasBody(Operation *op) { return isa<NestOp, AttentionOp>(op); }

LogicalResult DataOp::verify() {
  auto values = cast<mlir::DenseArrayAttr>(getValues());
  DType dtype = isa<mlir::DenseF64ArrayAttr>(values) ? DType::F64 : DType::I64;
  if (getType() != BufferType::get(getContext(), dtype, values.size()))
    return emitOpError("has a type that its values do not fill");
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

/// Whether a sum of words has the dtypes that its instruction takes. Where that
/// multiplies i16, the right words may hold bytes, and so be half as wide.
static bool hasDtypesOfWords(ReduceOp op) {
  using enum DType;
  const DotInstruction *dot = DotInstruction::find(*op.getWords());
  auto dtypes = llvm::map_to_vector(op->getOperands(), prims::dtypeOf);
  if (dot && dot->rhs == I16 && dtypes.size() > 1 && dtypes[1] == I16)
    dtypes[1] = I32;
  dtypes.push_back(prims::dtypeOf(op));
  return dot && dot->accumulator == I32 &&
         (llvm::equal(dtypes, std::array{I32, I32, I32}) ||
          llvm::equal(dtypes, std::array{I32, I32, I32, F32, F32}));
}

static bool hasMatchingDtypes(Operation *op) {
  using prims::dtypeOf;
  if (auto load = dyn_cast<LoadOp>(op))
    return dtypeOf(load) == load.getBuffer().getType().getDtype();
  if (auto store = dyn_cast<StoreOp>(op)) {
    DType from = dtypeOf(store.getValue()),
          to = store.getBuffer().getType().getDtype();
    return from == to || (is(from, Integers) && is(to, Integers) &&
                          info(from).bytes < info(to).bytes);
  }
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getWords()
               ? hasDtypesOfWords(reduce)
               : op->getNumOperands() <= 2 &&
                     llvm::all_of(op->getOperands(), [&](Value operand) {
                       return dtypeOf(operand) == dtypeOf(reduce);
                     });
  if (isa<IndexOp, NonNegativeOp>(op))
    return dtypeOf(op->getResult(0)) ==
           (isa<IndexOp>(op) ? DType::I64 : DType::Bool);
  return true;
}

static LogicalResult verifySchedule(NestOp op, Schedule schedule) {
  Analysis nest(op);
  auto isAxis = [&](int64_t axis) {
    return axis == -1 || (axis >= 0 && axis < nest.rank());
  };
  StringRef unmet = firstUnmet({
      {isa<GpuSchedule>(schedule) == isa<GpuAttr>(targetOf(op)),
       "another target"},
      {isAxis(schedule.getAxis()) && isAxis(schedule.getTileAxis()),
       "axes that the nest has"},
      {isPowerOf2UpTo(schedule.getLanes(), 128),
       "a power of 2 up to 128 for its lanes"},
      {!nest.multipliesWords() || isa<CpuContractionAttr>(schedule),
       "a tile to multiply words in"},
  });
  if (unmet.empty())
    unmet = schedule.findUnmet(nest);
  if (!unmet.empty())
    return op.emitOpError("has a schedule that needs ") << unmet;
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
  if (RegisterTileAttr tile = getTileAttr())
    if (StringRef unmet = findUnmet(tile, Analysis(*this)); !unmet.empty())
      return emitOpError("has a tile that needs ") << unmet;
  return getScheduleAttr() ? verifySchedule(*this, getScheduleAttr())
                           : mlir::success();
}

Effects::Effects(Operation *step) {
  SmallVector<mlir::MemoryEffects::EffectInstance> declared;
  step->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    if (auto interface = dyn_cast<mlir::MemoryEffectOpInterface>(op)) {
      interface.getEffects(declared);
    } else if (!op->hasTrait<mlir::OpTrait::HasRecursiveMemoryEffects>()) {
      reads.insert_range(op->getOperands());
      writes.insert_range(op->getOperands());
      mayFail = true;
    }
  });
  for (const mlir::MemoryEffects::EffectInstance &effect : declared) {
    mayFail |= llvm::isa<StatusResource>(effect.getResource());
    if (Value buffer = effect.getValue()) {
      if (llvm::isa<mlir::MemoryEffects::Read>(effect.getEffect()))
        reads.insert(buffer);
      if (llvm::isa<mlir::MemoryEffects::Write>(effect.getEffect()))
        writes.insert(buffer);
    }
  }
}
