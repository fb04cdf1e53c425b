//===- ProductBlock.cpp - A tile's way in and out of memory ---------------===//

#include "Cuda/TensorCores/ProductBlock.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

static constexpr int64_t chunksPerStep = stepBytes / chunkBytes;

ProductBlock::ProductBlock(CudaKernel &k)
    : k(k), schedule(cast<GpuTensorCoreAttr>(k.schedule)), b(k.b),
      ptx(k.b, k.device),
      product(*TensorProduct::of(k.nest, gpuOf(k.nest.op()))),
      grid(schedule.getRows(),
           schedule.getColumns() * std::ssize(product.rights())),
      shared(ptx.sharedMemory(grid.sharedBytes(schedule.getStages()))),
      origin(b, k.nest.rank(), nullptr) {
  // No counter runs over the terms and the results at once.
  bool isNarrow =
      fitsIn32Bits(product.sizeOf(product.terms) * chunkBytes) &&
      fitsIn32Bits(product.sizeOf(k.otherThan(k.nest.reducedAxes())));
  origin.indexType = k.indexType = b.getIntegerType(isNarrow ? 32 : 64);
}

Values ProductBlock::unflatten(const Point &point, Axes axes, const Expr &place,
                               int64_t unit) {
  auto extents = llvm::map_to_vector<4>(axes, [&](int64_t axis) {
    return ceilDiv(k.nest.extents[axis], axis == axes.back() ? unit : 1);
  });
  Expr count = thunderc::product(extents);
  Point at = point;
  Expr rest = at.name(min(place, count - 1), count);
  Values positions(axes.size());
  for (size_t dim = axes.size(); dim-- > 0;) {
    positions[dim] = at.emit(dim == 0 ? rest : mod(rest, extents[dim]));
    rest = floorDiv(rest, extents[dim]);
  }
  return positions;
}

Point ProductBlock::bind(Point point, Axes axes, ValueRange positions,
                         int64_t unit) {
  for (auto [axis, position] : llvm::zip_equal(axes, positions)) {
    int64_t width = axis == axes.back() ? unit : 1;
    Expr step =
        point.addCounter(position, ceilDiv(k.nest.extents[axis], width));
    point = k.loops.pick(point, axis, step * width);
  }
  return point;
}

void ProductBlock::findLines() {
  int64_t rowInStage = 0;
  for (const Factor &factor : product.factors) {
    bool isLeft = &factor == &product.left();
    Axes axes = isLeft ? product.rows : product.columns;
    int64_t rows = isLeft ? grid.rows : schedule.getColumns();
    int64_t atOnce = grid.threads() / chunksPerStep;
    for (int64_t row = 0; row < rows; row += atOnce, rowInStage += atOnce) {
      Expr place = (isLeft ? firstRow : columnTile * rows) + row +
                   floorDiv(k.thread, chunksPerStep);
      lines.push_back({&factor,
                       bind(origin, axes, unflatten(origin, axes, place)),
                       origin.isLess(place, product.sizeOf(axes)), rowInStage});
    }
  }
}

void ProductBlock::copyChunk(const Line &line, const Point &at, Value exists,
                             Lanes to) {
  exists = both(b, line.exists, exists);
  for (Value condition : line.factor->conditions)
    exists = both(b, exists, k.body.valueAt(condition, at));
  auto load = line.factor->narrow.getDefiningOp<LoadOp>();
  Address from = k.body.addressOf(load, at);
  int64_t innermost = product.terms.back(), unit = product.termsPerChunk();
  const Expr &run = k.nest.extents[innermost];
  Expr terms = provablyDivides(unit, run)
                   ? unit
                   : min(run - at.axes[innermost].start, unit);
  if (!from.isInside) {
    exists = both(b, exists, from.contains(b, from.offset));
    if (!provablyDivides(unit, from.length))
      exists = both(b, exists, from.contains(b, from.offset + terms - 1));
  }

  Lanes bytes = ptx.wrap(at.emit(terms * (chunkBytes / unit)))
                    .resize(32, /*isSigned=*/false);
  // A factor with far more positions than its buffer has elements is made of
  // overlapping windows, so other threads copy the same chunk.
  bool isReused =
      k.nest.count(k.nest.axesOf(line.factor->narrow)) > 2 * from.length.hint();
  ptx.copyAsync(to,
                advance(b, from.base, from.element, from.emit(b, from.offset)),
                exists ? select(ptx.wrap(exists), bytes, 0) : bytes, isReused);
}

void ProductBlock::copyStep(Value step, Lanes stage) {
  Point point = origin;
  Expr chunk = (firstStep + point.addCounter(step, product.stepsPerPiece())) *
                   chunksPerStep +
               mod(k.thread, chunksPerStep);
  int64_t unit = product.termsPerChunk();
  Values terms = unflatten(point, product.terms, chunk, unit);
  Value exists = point.isLess(chunk, product.countChunks());
  Lanes thread = ptx.thread(), row = thread >> 3;
  Lanes to =
      shared + row * stepBytes + ((thread ^ row) & 7) * chunkBytes + stage;
  for (const Line &line : lines)
    copyChunk(line, bind(line.point, product.terms, terms, unit), exists,
              to + line.rowInStage * stepBytes);
}

/// The epilogue. A thread keeps its columns, and goes down the tile's rows.
void ProductBlock::finish() {
  int64_t lanes = schedule.getLanes(), columns = schedule.getColumns();
  int64_t vectors = columns / lanes, atOnce = grid.threads() / vectors;
  Expr inRow = mod(k.thread, vectors), vector = columnTile * vectors + inRow;
  Point column = bind(origin, product.columns,
                      unflatten(origin, product.columns, vector, lanes), lanes);
  Binding &along = column.axes[product.columns.back()];
  along.count = along.lanes = lanes;
  Value hasColumn =
      origin.isLess(vector, floorDiv(product.sizeOf(product.columns), lanes));

  auto sumAt = [&](const Point &at, const Expr &row, int64_t which) {
    mlir::Type type =
        withLanes(k.elements.registerType(product.kind->sum), lanes);
    Expr offset =
        row * grid.sumsPitch() + (which * columns + inRow * lanes) * 4;
    Lanes from = shared + ptx.wrap(at.emit(offset)).resize(32, false);
    Lanes sum = ptx.wrap(ptx.loadShared(type, from));
    for (int64_t part = 1; part < grid.alongTerms; ++part)
      sum = sum + ptx.wrap(ptx.loadShared(type, from + part * grid.rows *
                                                           grid.sumsPitch()));
    return sum;
  };

  int64_t unroll = schedule.getUnroll();
  int64_t groups = llvm::divideCeilSigned(grid.rows, atOnce * unroll);
  // A loop even for one group, so that LLVM hoists loads above it.
  forRange(b, origin.emit(0), origin.emit(groups), 1, [&](Value counter) {
    Expr first = column.addCounter(counter, groups) * unroll * atOnce +
                 floorDiv(k.thread, vectors);
    SmallVector<Point, 0> points;
    for (int64_t copy = 0; copy < unroll; ++copy)
      points.push_back(bind(
          column, product.rows,
          unflatten(column, product.rows, firstRow + first + copy * atOnce)));
    k.loadAt(points);
    for (auto [copy, at] : llvm::enumerate(points)) {
      Expr row = first + static_cast<int64_t>(copy) * atOnce;
      for (auto [which, dot] : llvm::enumerate(k.nest.reductions))
        k.body.define(ReduceOp(dot), at,
                      sumAt(at, min(row, grid.rows - 1), which));
      Value hasRow =
          both(b, at.isLess(row, grid.rows),
               at.isLess(firstRow + row, product.sizeOf(product.rows)));
      ifThen(b, both(b, hasColumn, hasRow),
             [&] { k.body.store(k.nest.stores, at); });
    }
  });
}

Expr ProductBlock::emit() {
  Expr rows = product.sizeOf(product.rows);
  Expr columns = product.sizeOf(product.columns);
  Exprs tiles{product.sizeOf(product.batch), ceilDiv(rows, grid.rows),
              ceilDiv(columns, schedule.getColumns())};
  // Blocks that run at once share the larger factor, which is then read once.
  int64_t inner = rows.hint() < columns.hint() ? 1 : 2;
  Expr blocks = thunderc::product(tiles), block = k.begin(origin, blocks);
  Exprs tile(3);
  for (int64_t dim : {inner, 3 - inner, int64_t{0}}) {
    tile[dim] = origin.name(mod(block, tiles[dim]), tiles[dim]);
    block = floorDiv(block, tiles[dim]);
  }
  firstRow = tile[1] * grid.rows;
  columnTile = tile[2];
  origin =
      bind(origin, product.batch, unflatten(origin, product.batch, tile[0]));

  if (k.nest.isCut)
    firstStep = origin.axes[0].start * product.stepsPerPiece();
  // With two resident blocks, one's epilogue overlaps the other's loop. Larger
  // ones lack the registers.
  constexpr int64_t maxPairedThreads = 256;
  Device::markResident(b, grid.threads() <= maxPairedThreads &&
                                  grid.sharedBytes(schedule.getStages()) <=
                                      maxSharedBytes
                              ? 2
                              : 1);
  findLines();
  if (grid.alongTerms > 1 || product.kind->factor == DType::F32)
    multiplyByWarps();
  else
    ifThen(
        b, isEqual(ptx.arch(), hopper), [&] { multiplyByWarpGroups(); },
        [&] { multiplyByWarps(); });
  Device::barrier(b);
  finish();
  return blocks;
}

Expr codegen::emitTensorCores(CudaKernel &k) { return ProductBlock(k).emit(); }
