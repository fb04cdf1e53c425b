//===- Contraction.cpp - The contraction schedule -------------------------===//
//
// A task is one tile's rows, across one block of columns. A thread takes its
// neighbouring tasks together:
//
//   for each band of rows
//     for each block of columns
//       for each slice of the terms
//         stage the right operand, if it is not ready for vectors
//         for each tile of the band's rows
//           for each panel: add the slice's products, in registers
//           after the last slice: run the rest of the nest on the sums
//
// The slices do not depend on the tasks, so neither do the result's bits.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Contraction/Tiles.h"

#include "thunderc/Kernel/Targets.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

/// Each band of rows reads the right operands again.
static constexpr int64_t maxBands = 16;

namespace {
class Contraction : Tiles {
public:
  explicit Contraction(CpuKernel &k);

  Expr emit();

private:
  /// Some neighbouring tiles.
  struct Band {
    Expr first, tiles;
  };

  Expr countBands() const;
  /// Tasks are counted from the band's first.
  void emitBand(Point point, const Band &band, const Expr &firstTask,
                const Expr &endTask);
  /// The tiles from `first` up to `end`, of one block of columns.
  void emitTiles(Point at, const Expr &block, const Expr &first,
                 const Expr &end, const Expr &isFollowed);
  /// Adds a slice's products to the sums of the `count` rows from `firstRow`.
  void multiply(const Point &point, const Block &block, const Expr &firstRow,
                const Expr &count, const Expr &place, const Prefetch &ahead);
  /// Fetches what the epilogue will touch, while the tile is multiplied.
  void prefetchEpilogue(Point point, const Expr &panel,
                        ArrayRef<Bindings> rows);
  void finishTile(Point point, const Expr &panel, ArrayRef<Bindings> rows,
                  const Expr &count, ArrayRef<Value> tile);
  void finishRow(Point row, const Block &block, const Expr &place);
  /// A row of the sums has a vector for each step of a block's columns.
  Expr slotOf(const Expr &row, const Expr &step) const {
    return row * panelsPerBlock * vectors + step;
  }

  Expr rowCount, tiles, bands, blocks, groups;
  /// 0 if the epilogue takes the sums from their registers.
  int64_t epilogueVectors;
  /// The heights that have code, lowest first.
  SmallVector<int64_t> heights;
  SmallVector<Scratch> sums;
};
} // namespace

Contraction::Contraction(CpuKernel &k)
    : Tiles(k), rowCount(product.sizeOf(product.rows)),
      blocks(ceilDiv(panels, panelsPerBlock)),
      groups(product.sizeOf(product.outer) * blocks),
      epilogueVectors(schedule.getEpilogueVectors()) {
  int64_t height = schedule.getTile().getRows();
  tiles = ceilDiv(rowCount, height);
  bands = countBands();
  // A known number of rows is shared out evenly, so no tile is a stub.
  if (rowCount.isConstant())
    heights = {floorDiv(rowCount, tiles).hint(),
               ceilDiv(rowCount, tiles).hint()};
  else
    heights = {1, (height + 1) / 2, height};
  heights.erase(llvm::unique(heights), heights.end());

  int64_t slots =
      schedule.getWaitingTiles() * heights.back() * panelsPerBlock * vectors;
  for (size_t sum = 0; epilogueVectors != 0 && sum < product.rights.size();
       ++sum)
    sums.emplace_back(k.elements, dtype, lanes, slots);
}

Expr Contraction::countBands() const {
  // Two bands serve two threads. More have to be so many times as tall.
  constexpr int64_t taller = 16;
  int64_t rows = schedule.getBandRows();
  if (groups == 1 || rows == 0)
    return 1;
  Expr pairs = min(floorDiv(rowCount, 2 * taller * rows), maxBands / 2);
  return max(min(floorDiv(rowCount, rows), 2), max(2 * pairs, 1));
}

void Contraction::multiply(const Point &point, const Block &block,
                           const Expr &firstRow, const Expr &count,
                           const Expr &place, const Prefetch &ahead) {
  auto multiplyPanel = [&](const Point &at, const Expr &panel,
                           ArrayRef<Bindings> rows, size_t sum) {
    // An edge tile may well be the only one, as when a decoder has one token.
    bool isEdge = !rowCount.isConstant() && std::ssize(rows) < heights.back();
    Values tile = isEdge ? multiplyEdge(at, block, rows, panel, sum)
                         : multiplyTile(at, block, rows, panel, sum, ahead);
    if (epilogueVectors == 0)
      return finishTile(at, block.firstPanel + panel, rows, count, tile);
    Exprs slots;
    for (int64_t row = 0; row < std::ssize(rows); ++row)
      for (int64_t vector = 0; vector < vectors; ++vector)
        slots.push_back(slotOf(place + row, panel * vectors + vector));
    if (slices != 1)
      tile = at.ifLess(0, block.slice, tile, [&] {
        Values totals;
        for (auto [value, slot] : llvm::zip_equal(tile, slots))
          totals.push_back(k.elements.apply(
              Function::Add, dtype, {sums[sum].load(at, slot, lanes), value}));
        return totals;
      });
    for (auto [value, slot] : llvm::zip_equal(tile, slots))
      sums[sum].store(at, slot, value);
  };

  int64_t below = 0;
  for (int64_t height : heights) {
    Expr fits =
        heights.size() == 1 ? 0 : min(count - below - 1, height - count);
    point.ifLess(-1, fits, [&] {
      Point tile = point;
      SmallVector<Bindings, 0> rows;
      // The tile's rows past the last repeat it.
      for (int64_t row = 0; row < height; ++row) {
        bool isThere = rowCount.isConstant() || row <= below;
        if (row != 0 && product.rows.size() > 1 && !rowCount.isConstant())
          increment(tile, product.rows,
                    isThere ? 1 : tile.freeze(min(max(count - row, 0), 1), 2));
        else
          unflatten(
              tile, product.rows,
              isThere ? firstRow + row
                      : tile.freeze(firstRow + min(row, count - 1), rowCount));
        rows.push_back(tile.axes);
      }
      tile.repeat(0, block.panels, panelsPerBlock, [&](const Expr &panel) {
        tile.ifLess(-1, block.slice + 1 - slices, [&] {
          prefetchEpilogue(tile, block.firstPanel + panel, rows);
        });
        for (size_t sum = 0; sum < product.rights.size(); ++sum)
          multiplyPanel(tile, panel, rows, sum);
      });
    });
    below = height;
  }
}

void Contraction::prefetchEpilogue(Point point, const Expr &panel,
                                   ArrayRef<Bindings> rows) {
  AxisSet kept = k.nest.allAxes() & ~k.nest.reducedAxes();
  bind(point, product.axis, panel * vectors * lanes, vectors * lanes);
  for (const Access &access : k.nest.accesses) {
    auto store = dyn_cast<StoreOp>(static_cast<Operation *>(access.op));
    if (k.nest.axesOf(access.op) != kept || (store && store.getStreaming()) ||
        k.nest.footprint(access) <= cpuOf(k.nest.op()).getL1Bytes() * 2)
      continue;
    for (const Bindings &row : rows) {
      for (int64_t axis : product.rows)
        point.axes[axis] = row[axis];
      k.body.prefetch(access, point, CacheLevel::L1);
    }
  }
}

void Contraction::finishTile(Point point, const Expr &panel,
                             ArrayRef<Bindings> rows, const Expr &count,
                             ArrayRef<Value> tile) {
  SmallVector<Point, 0> columns;
  for (int64_t vector = 0; vector < vectors; ++vector) {
    bind(point, product.axis, (panel * vectors + vector) * lanes, lanes);
    columns.push_back(point);
  }
  for (int64_t row = 0; row < std::ssize(rows); ++row)
    point.ifLess(-1, rowCount.isConstant() ? 0 : count - row - 1, [&] {
      for (auto [vector, at] : llvm::enumerate(columns)) {
        for (int64_t axis : product.rows)
          at.axes[axis] = rows[row][axis];
        k.body.define(ReduceOp(k.nest.reductions.front()), at,
                      tile[row * vectors + vector]);
        k.body.store(k.nest.stores, at);
      }
    });
}

void Contraction::finishRow(Point row, const Block &block, const Expr &place) {
  auto finish = [&](const Point &at, const Expr &step) {
    for (auto [dot, sum] : llvm::zip_equal(k.nest.reductions, sums))
      k.body.define(ReduceOp(dot), at,
                    sum.load(at, slotOf(place, step), at.vector().lanes));
    k.body.store(k.nest.stores, at);
  };
  int64_t steps = panelsPerBlock * vectors / epilogueVectors;
  if (epilogueVectors > 1)
    return row.repeat(0, floorDiv(block.panels * vectors, epilogueVectors),
                      steps, [&](const Expr &number) {
                        Expr step = number * epilogueVectors;
                        bind(row, product.axis,
                             (block.firstPanel * vectors + step) * lanes,
                             epilogueVectors * lanes);
                        finish(row, step);
                      });
  k.loops.loop(withinColumns(row, block), product.axis, [&](const Point &at) {
    finish(at, at.axes[product.axis].step - block.firstPanel * vectors);
  });
}

void Contraction::emitTiles(Point at, const Expr &columns, const Expr &first,
                            const Expr &end, const Expr &isFollowed) {
  int64_t height = heights.back();
  at.repeat(0, slices, slices, [&](const Expr &slice) {
    Block block = enter(at, columns, slice);
    bool mayBeEdge =
        !rowCount.isConstant() && heights.size() > 1 && hasPanels();
    at.ifLess(-1, mayBeEdge ? rowCount - heights.end()[-2] - 1 : 0,
              [&] { stage(at, block); });
    Prefetch ahead = prefetchNextBlock(at, block, end - first,
                                       floorDiv(tiles, bands), isFollowed);
    at.repeat(first, end, tiles, [&](const Expr &number) {
      Expr firstRow = number * height, count = min(rowCount - firstRow, height);
      if (rowCount.isConstant()) {
        Expr tall = mod(rowCount, tiles);
        firstRow = number * heights.front() + min(number, tall);
        count = heights.front() + min(max(tall - number, 0), 1);
      }
      firstRow = at.freeze(firstRow, rowCount);
      count = at.freeze(count, height + 1);
      Expr place = slices == 1 ? 0 : (number - first) * height;
      ahead.tile = number - first;
      multiply(at, block, firstRow, count, place, ahead);
      if (epilogueVectors == 0)
        return;
      at.ifLess(-1, slice + 1 - slices, [&] {
        at.repeat(0, count, height, [&](const Expr &offset) {
          unflatten(at, product.rows, firstRow + offset);
          finishRow(at, block, place + offset);
        });
      });
    });
  });
}

void Contraction::emitBand(Point point, const Band &band, const Expr &firstTask,
                           const Expr &endTask) {
  Expr endGroup = point.freeze(ceilDiv(endTask, band.tiles), groups + 1);
  point.repeat(
      floorDiv(firstTask, band.tiles), endGroup, groups,
      [&](const Expr &group) {
        unflatten(point, product.outer, floorDiv(group, blocks));
        Expr block = point.freeze(mod(group, blocks), blocks);
        Expr before = group * band.tiles;
        Expr first =
            point.freeze(band.first + max(firstTask - before, 0), tiles);
        Expr end = point.freeze(band.first + min(endTask - before, band.tiles),
                                tiles + 1);
        Expr isFollowed = min(endGroup - group - 1, 1);
        if (slices == 1 || tiles == schedule.getWaitingTiles())
          return emitTiles(point, block, first, end, isFollowed);
        Expr parts = point.freeze(
            ceilDiv(end - first, schedule.getWaitingTiles()), tiles + 1);
        point.repeat(0, parts, tiles, [&](const Expr &number) {
          auto boundary = [&](const Expr &done) {
            return point.freeze(first + floorDiv(done * (end - first), parts),
                                tiles + 1);
          };
          Expr from = boundary(number), to = boundary(number + 1);
          emitTiles(point, block, from, to, isFollowed);
        });
      });
}

Expr Contraction::emit() {
  Expr tasks = groups * tiles;
  Point point(k.b, k.nest.rank(), k.b.getI64Type());
  mlir::Block &entry = *k.b.getBlock();
  Expr firstTask = point.addCounter(entry.getArgument(1), tasks + 1);
  Expr endTask = point.addCounter(entry.getArgument(2), tasks + 1);
  if (bands == 1) {
    emitBand(point, {0, tiles}, firstTask, endTask);
    return tasks;
  }
  point.repeat(0, bands, maxBands, [&](const Expr &number) {
    Expr first = point.freeze(floorDiv(number * tiles, bands), tiles + 1);
    Band band{first, point.freeze(floorDiv((number + 1) * tiles, bands) - first,
                                  tiles + 1)};
    auto within = [&](const Expr &task) {
      return point.freeze(
          min(max(task - band.first * groups, 0), band.tiles * groups),
          tasks + 1);
    };
    Expr from = within(firstTask), to = within(endTask);
    point.ifLess(-1, to - from - 1, [&] { emitBand(point, band, from, to); });
  });
  return tasks;
}

Expr codegen::emitContraction(CpuKernel &k) { return Contraction(k).emit(); }
