//===- TileProduct.cpp - A contraction's operands for the microkernel -----===//

#include "Cpu/Contraction/Tiles.h"

#include "thunderc/Kernel/Targets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

/// How far ahead to fetch an operand that is read once: memory's latency.
static constexpr int64_t streamAheadBytes = 4096;
/// The most that is prefetched for each term if the number of rows is symbolic.
/// More would slow the tiles down when they are many.
static constexpr int64_t maxSymbolicStrideBytes = 128;

int64_t Tiles::countSections() const {
  LoadOp load = product.findPanelLoad(0);
  return product.countSections({load, load.getBuffer(), false},
                               lanes * vectors);
}

std::pair<int64_t, int64_t> Tiles::streamedPerTerm() const {
  LoadOp load = product.findPanelLoad(0);
  AxisSet shared = setOf(product.terms) &
                   k.nest.axesOf(product.rights.front()) &
                   ~k.nest.axesOf(load.getResult());
  return {std::max<int64_t>(
              lanes * vectors / countSections() / k.nest.count(shared), 1),
          info(prims::dtypeOf(load)).bytes};
}

Tiles::Prefetch Tiles::prefetchAlongPanel() const {
  if (k.schedule.getPrefetch() == CacheLevel::None || !hasPanels() ||
      !staged.empty())
    return {};
  auto [stride, bytes] = streamedPerTerm();
  return {.distance = streamAheadBytes / countSections() / bytes,
          .stride = stride,
          .maxStride = stride,
          .into = CacheLevel::L1};
}

Tiles::Prefetch Tiles::prefetchNextBlock(Point &point, const Block &block,
                                         const Expr &users, const Expr &tiles,
                                         const Expr &isFollowed) {
  if (k.schedule.getPrefetch() == CacheLevel::None || !hasPanels() ||
      (tiles == 1 && staged.empty()))
    return prefetchAlongPanel();
  auto [width, bytes] = streamedPerTerm();
  // After a block's last slice comes the next block's first.
  Expr terms = product.sizeOf(product.terms);
  Expr inner = product.sizeOf(ArrayRef(product.terms).drop_front(cut + 1));
  Expr here = block.count * inner, before = 0;
  for (int64_t term : ArrayRef(product.terms).take_front(cut))
    before = before * k.nest.extents[term] + point.axes[term].start;
  before = (before * k.nest.extents[product.terms[cut]] + block.begin) * inner;
  Expr isLast = max(block.slice + 2 - slices, 0);
  Expr distance = (1 - isLast) * here +
                  isLast * isFollowed * (block.panels * terms - before);
  distance *= width;
  int64_t maxStride = ceilDiv(width, tiles).hint();
  if (!tiles.isConstant()) {
    maxStride = std::min<int64_t>(width, maxSymbolicStrideBytes /
                                             countSections() / bytes);
    if (staged.empty())
      distance +=
          max(2 - tiles, 0) * (prefetchAlongPanel().distance - distance);
  }
  // In 256ths, so that the stride of many tiles does not round to 0.
  Expr stride = point.freeze(ceilDiv(width * 256, users), Range::highest);
  return {.distance = point.freeze(distance, Range::highest),
          .share = point.freeze(floorDiv(stride * depth, 256), Range::highest),
          .stride = point.freeze(ceilDiv(stride, 256), Range::highest),
          .maxStride = maxStride};
}

Value Tiles::findRun(const Point &row, const Run &run) {
  Address first = k.body.addressOf(indirect->load, row);
  Value offset = first.emitWide(k.b, first.offset);
  Value pointer = advance(k.b, first.base, first.element, offset);
  if (!zeros)
    return pointer;
  // As unsigned, an offset before the buffer is too large as well.
  Value holds = arith::CmpIOp::create(
      k.b, arith::CmpIPredicate::ult, offset,
      first.emitWide(k.b, max(first.length - run.terms.count + 1, 0)));
  for (Value condition : indirect->conditions)
    holds = arith::AndIOp::create(k.b, holds, k.body.valueAt(condition, row));
  return LLVM::SelectOp::create(k.b, holds, pointer, zeros);
}

Values Tiles::multiplyTile(const Point &point, const Block &block,
                           ArrayRef<Bindings> rows, const Expr &panel,
                           size_t sum, const Prefetch &ahead) {
  int64_t inner = product.terms.back();
  Point tile = point;
  SmallVector<Binding, 0> columns;
  for (int64_t vector = 0; vector < vectors; ++vector) {
    bind(tile, product.axis,
         ((block.firstPanel + panel) * vectors + vector) * lanes, lanes);
    columns.push_back(tile.axes[product.axis]);
  }
  auto moveTo = [&](Point &at, size_t row, int64_t vector) -> const Point & {
    for (int64_t axis : product.rows)
      at.axes[axis] = rows[row][axis];
    at.axes[product.axis] = columns[vector];
    return at;
  };

  Values next;
  mlir::Type streamed;
  if (ahead.maxStride != 0) {
    Point corner = tile;
    for (int64_t term : ArrayRef(product.terms).drop_front(cut))
      bind(corner, term, term == product.terms[cut] ? block.begin : 0);
    corner.axes[product.axis] = {.start = columns.front().start};
    Address first = k.body.addressOf(product.findPanelLoad(sum), corner);
    streamed = first.element;
    next.push_back(advance(k.b, first.base, streamed,
                           first.emitWide(k.b, first.offset + ahead.distance +
                                                   ahead.tile * ahead.share)));
    while (std::ssize(next) < countSections()) {
      corner.axes[product.innermostTerm(product.findPanelLoad(sum))].start += 1;
      Expr apart = k.body.addressOf(product.findPanelLoad(sum), corner).offset -
                   first.offset;
      next.push_back(
          advance(k.b, next.front(), streamed, first.emitWide(k.b, apart)));
    }
  }
  auto prefetch = [&](const Point &at, const Expr &place, int64_t terms) {
    int64_t line =
        kernel::cacheLineBytes * 8 / streamed.getIntOrFloatBitWidth();
    for (Value stream : next)
      for (int64_t done = 0; done < terms * ahead.maxStride; done += line)
        prefetchLine(k.b,
                     advance(k.b, stream, streamed,
                             at.emit(place * ahead.stride + done)),
                     ahead.into);
  };

  Microkernel microkernel{
      k.elements,       k.instructions, product.words ? *product.words : dot,
      std::ssize(rows), vectors,        lanes};
  microkernel.takesWords = product.words;
  DType ofLeft = prims::dtypeOf(product.left);
  auto addRun = [&](Point at, const Run &run, ValueRange sums) {
    Values pointers;
    bind(at, inner, run.begin);
    for (size_t row = 0; indirect && row < rows.size(); ++row) {
      moveTo(at, row, 0);
      at.axes[product.axis] = {};
      pointers.push_back(findRun(at, run));
    }
    auto right = [&](int64_t vector, const Expr &term) {
      if (vector == 0)
        bind(at, inner, run.begin + term);
      if (staged.empty())
        return broadcast(
            k.b, k.body.valueAt(product.rights[sum], moveTo(at, 0, vector)),
            lanes);
      return staged[sum].load(at, stagedSlot(panel, run.place + term, vector),
                              lanes);
    };
    auto left = [&](int64_t row, int64_t vector, const Expr &term) {
      if (!indirect)
        return broadcast(
            k.b, k.body.valueAt(product.left, moveTo(at, row, vector)), lanes);
      DType stored = prims::dtypeOf(indirect->load);
      Value pointer = advance(k.b, pointers[row],
                              k.elements.storageType(stored), at.emit(term));
      Value loaded = LLVM::LoadOp::create(k.b, k.elements.storageType(ofLeft),
                                          pointer, info(stored).bytes);
      return broadcast(k.b, k.elements.fromStorage(loaded, ofLeft), lanes);
    };
    auto fetch = [&](const Expr &first, int64_t terms) {
      if (!next.empty() && product.groupTerms == 0)
        prefetch(at, run.place + first, terms);
    };
    return microkernel.add(at, run.terms,
                           {right, left, fetch, product.isDepthwise()}, sums);
  };
  Values none = microkernel.start();
  if (product.groupTerms == 0)
    return forRuns(tile, block, none, addRun);

  // The registers hold a group's integers, so the totals are on the stack.
  auto slots = llvm::seq(std::ssize(none));
  Scratch totals(k.elements, dtype, lanes, std::ssize(none));
  for (int64_t slot : slots)
    totals.store(tile, slot, k.elements.wrap(none[slot]).asFloats());
  ReduceOp reduce = k.nest.reductions[sum];
  auto addGroup = [&](Point at, const Expr &place, auto addRuns) {
    if (!next.empty())
      prefetch(at, place, product.sizeOf(product.withinGroup()).hint());
    Values sums = addRuns(none);
    for (int64_t slot : slots) {
      if (slot % vectors == 0)
        k.instructions.pinSums(k.b, ValueRange(sums).drop_front(slot));
      moveTo(at, slot / vectors, slot % vectors);
      auto valueOf = [&](Value value) {
        return k.elements.wrap(
            broadcast(k.b, k.body.valueAt(value, at), lanes));
      };
      Lanes exact = k.elements.wrap(microkernel.finish(sums[slot]));
      if (!isZero(reduce.getAddend()))
        exact = exact + valueOf(reduce.getAddend());
      totals.store(
          at, slot,
          mulAdd(k.elements.wrap(k.elements.convert(exact, DType::I32, dtype)),
                 valueOf(reduce.getScale()),
                 k.elements.wrap(totals.load(at, slot, lanes))));
    }
  };
  forRuns(tile, block, {}, addRun, addGroup);
  return llvm::map_to_vector(
      slots, [&](int64_t slot) { return totals.load(tile, slot, lanes); });
}

Values Tiles::multiplyEdge(const Point &point, const Block &block,
                           ArrayRef<Bindings> rows, const Expr &panel,
                           size_t sum) {
  if (!hasPanels())
    return multiplyTile(point, block, rows, panel, sum, {});
  Tiles inPlace = *this;
  inPlace.staged.clear();
  inPlace.dot = *product.findDot("");
  if (dot.isPacked())
    inPlace.indirect.reset();
  return inPlace.multiplyTile(point, block, rows, panel, sum,
                              inPlace.prefetchAlongPanel());
}
