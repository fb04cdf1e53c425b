//===- Attention.cpp - The attention step ---------------------------------===//

#include "thunderc/Kernel/Attention.h"
#include "IR/Requirements.h"

#include "thunderc/Kernel/Product.h"
#include "thunderc/Kernel/TensorProduct.h"
#include "thunderc/Prims/Attention.h"
#include "thunderc/Prims/Ops.h"

#include "mlir/IR/Matchers.h"

using namespace thunderc;
using namespace thunderc::kernel;

static mlir::ParseResult parseModifier(mlir::OpAsmParser &parser,
                                       mlir::Region &region,
                                       prims::IndexMapAttr map) {
  mlir::OptionalParseResult parsed = parser.parseOptionalRegion(region);
  boundAxes(region, map.getSizes());
  return parsed.has_value() ? *parsed : mlir::ParseResult(mlir::success());
}

static void printModifier(mlir::OpAsmPrinter &printer, Operation *,
                          mlir::Region &region, prims::IndexMapAttr) {
  if (region.empty())
    return;
  printer << ' ';
  printer.printRegion(region);
}

#define GET_OP_CLASSES
#include "thunderc/Kernel/Attention.cpp.inc"

/// The lanes of the widest vector.
static constexpr int64_t maxLanes = 16;

Value AttentionOp::getModified() {
  if (getModifier().getOps().empty())
    return nullptr;
  Operation &last = getModifier().front().back();
  return last.getNumResults() == 1 ? last.getResult(0) : Value();
}

Value AttentionOp::getVisible() {
  auto where = getModified()
                   ? getModified().getDefiningOp<prims::ElementwiseOp>()
                   : nullptr;
  bool hides =
      where && where.getFunction() == Function::Where &&
      matchPattern(where->getOperand(2), mlir::m_NegInfFloat()) &&
      llvm::none_of(sourcesOf(where->getOperand(0)), llvm::IsaPred<ScoreOp>);
  return hides ? where->getOperand(0) : Value();
}

Expr AttentionOp::countTasks(int64_t rows) {
  return product(getMap().getSizes().drop_front(FirstBatch)) *
         ceilDiv(sizeOf(Row), rows);
}

Expr AttentionOp::work(bool hasFew) {
  return countTasks(1) * sizeOf(Key) * (sizeOf(Depth) + sizeOf(Column)) *
         (hasFew ? 4 : 1);
}

Expr AttentionOp::paddedSizeOf(Axis axis) {
  return ceilDiv(sizeOf(axis), maxLanes) * maxLanes;
}

Expr AttentionOp::scratchPerTask(bool hasFew) {
  // A tile widens its block of keys and values first.
  bool widens = isHalf(getKeys().getType().getDtype());
  CpuAttentionAttr schedule = getCpuSchedule();
  int64_t rows = hasFew
                     ? schedule.getGroup()
                     : schedule.getLanes() + (widens ? schedule.getKeys() : 0);
  return (paddedSizeOf(Depth) + paddedSizeOf(Column)) * rows;
}

int64_t AttentionOp::sharedPitch() {
  return max(paddedSizeOf(Depth), paddedSizeOf(Column)).hint() *
             info(getResult().getType().getDtype()).bytes +
         chunkBytes;
}

int64_t AttentionOp::sharedBytes(int64_t rows, int64_t keys) {
  return (rows + 4 * keys) * sharedPitch();
}

Expr AttentionOp::rowsPerPiece() {
  return std::min(sizeOf(Row).range().max, getGpuSchedule().getRows());
}

static Requirement needRoomForPieces(AttentionOp op) {
  return {!op.getPieces() || (op.getPieces()->size() == 1 && op.getScratch() &&
                              op.getArrivals()),
          "scratch and arrivals for its pieces"};
}

static StringRef findUnmet(GpuAttentionAttr schedule, AttentionOp op) {
  auto fits = [&](AttentionOp::Axis axis) {
    return prims::fitsGpuKernel(op.getResult().getType().getDtype(),
                                op.sizeOf(axis));
  };
  auto isMultiple = [](int64_t value, int64_t unit, int64_t max) {
    return isWithin(value, unit, max) && value % unit == 0;
  };
  return firstUnmet({
      {isa<GpuAttr>(targetOf(op)), "another target"},
      {fits(AttentionOp::Depth) && fits(AttentionOp::Column),
       "heads that a GPU's kernel takes"},
      {isWithin(schedule.getWarps(), 1, 32) &&
           isMultiple(schedule.getRows(), 16 * schedule.getWarps(), 512) &&
           isMultiple(schedule.getKeys(), 16, 256) &&
           op.sharedBytes(schedule.getRows(), schedule.getKeys()) <=
               maxSharedBytes,
       "keys, and rows for each warp, by sixteens, within a block's shared "
       "memory"},
      needRoomForPieces(op),
  });
}

static StringRef findUnmet(CpuAttentionAttr schedule, AttentionOp op) {
  return firstUnmet({
      {isa<CpuAttr>(targetOf(op)), "another target"},
      {schedule.getFewRows() >= 0 && isWithin(schedule.getGroup(), 1, 8) &&
           isWithin(schedule.getLanes(), 1, 128) &&
           isWithin(schedule.getTileRows(), 1, 16),
       "a group of up to 8 rows, up to 128 lanes, and a tile of up to 16 rows"},
      {isWithin(schedule.getKeys(), 1, 256) &&
           schedule.getKeys() % maxLanes == 0,
       "up to 256 keys, by sixteens"},
      needRoomForPieces(op),
  });
}

mlir::LogicalResult AttentionOp::verify() {
  DType dtype = getResult().getType().getDtype();
  if (getMap().getSizes().size() < FirstBatch ||
      getMap().getIndices().size() != Position + 1)
    return emitOpError("needs four axes or more, and six indices");
  if (!is(dtype, Floats) ||
      llvm::any_of(getOperands().take_front(Result), [&](Value buffer) {
        return bufferType(buffer).getDtype() != dtype;
      }))
    return emitOpError("needs floats of one dtype");
  if (getLimit() &&
      (!getMask() ||
       getLimit().getType() != BufferType::get(getContext(), DType::I64, 1)))
    return emitOpError("needs a mask with its limit, which is one i64");
  if (getModified() && (getMask() || getCausal()))
    return emitOpError("cannot have a region together with a mask or `causal`");
  StringRef unmet = getCpuSchedule()   ? ::findUnmet(getCpuSchedule(), *this)
                    : getGpuSchedule() ? ::findUnmet(getGpuSchedule(), *this)
                                       : "";
  if (!unmet.empty())
    return emitOpError("has a schedule that needs ") << unmet;
  return mlir::success();
}

StringRef AttentionOp::getKind() { return "attention"; }
ArrayRef<Expr> AttentionOp::getWorkSizes() { return getMap().getSizes(); }

Counts<Operation *> AttentionOp::countFlops() {
  // A score is scaled, compared, shifted, exponentiated and summed.
  constexpr int64_t softmaxFlops = 5;
  Expr scores = countTasks(1) * sizeOf(Key);
  return {{*this, floorDiv(scores, getCausal() ? 2 : 1) *
                      (2 * (sizeOf(Depth) + sizeOf(Column)) + softmaxFlops)}};
}

std::optional<Counts<Value>> AttentionOp::countElements(bool isWritten) {
  Counts<Value> counts;
  Value buffers[] = {getQueries(), getKeys(), getValues(), getResult(),
                     getMask()};
  for (auto [k, buffer] : llvm::enumerate(buffers))
    if (buffer && (k == Result) == isWritten) {
      Expr &count = counts.emplace_back(buffer, 1).second;
      for (int64_t axis : listOf(getMap().getIndices()[k].axes()))
        count *= getMap().getSizes()[axis];
    }
  return counts;
}
