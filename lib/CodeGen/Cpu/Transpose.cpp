//===- Transpose.cpp - The transpose schedule -----------------------------===//

#include "Cpu/CpuKernel.h"
#include "Cpu/Shuffles.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

/// In elements: a cache line of f32.
static constexpr int64_t minPrefetchDistance = 16;

Expr codegen::emitTranspose(CpuKernel &k) {
  auto schedule = cast<CpuTransposeAttr>(k.schedule);
  int64_t axis = schedule.getAxis(), tileAxis = schedule.getTileAxis();
  int64_t lanes = schedule.getLanes(), block = schedule.getStripSquares();
  // Bools are shuffled as bytes.
  auto tileType = [](Value load) {
    DType dtype = prims::dtypeOf(load);
    return dtype == DType::Bool ? DType::U8 : dtype;
  };
  SmallVector<std::pair<Value, Scratch>> tiles;
  for (const Access &access : k.nest.accesses)
    if (k.nest.isTransposed(access, axis, tileAxis)) {
      Value load = access.op->getResult(0);
      tiles.emplace_back(
          load, Scratch(k.elements, tileType(load), lanes, lanes * block));
    }

  auto fillSquare = [&](Point square) {
    Expr columns = square.axes[axis].count, step = square.localStep(axis);
    for (auto &[load, tile] : tiles) {
      Values rows;
      for (int64_t column = 0; column < lanes; ++column) {
        if (provablyLessEqual(columns, column)) {
          rows.push_back(rows.front());
          continue;
        }
        Point across = k.loops.vectorize(
            k.loops.pick(square, axis, min(column, columns - 1)), tileAxis,
            lanes);
        Value row = k.elements.convert(k.body.valueAt(load, across),
                                       prims::dtypeOf(load), tileType(load));
        rows.push_back(broadcast(k.b, row, lanes));
        k.prefetch(across, tileAxis, std::max(lanes, minPrefetchDistance),
                   [&](const Access &access) {
                     return access.op == load.getDefiningOp();
                   });
      }
      transpose(k.b, rows);
      for (int64_t row = 0; row < lanes; ++row)
        tile.store(square, row * block + step, rows[row]);
    }
  };
  auto emitStrip = [&](const Point &strip) {
    k.loops.loop(strip, axis, fillSquare);
    k.loops.each(strip, tileAxis, [&](const Point &line) {
      Expr row = line.axes[tileAxis].start - strip.axes[tileAxis].start;
      k.loops.loop(line, axis, [&](Point at) {
        Expr slot = row * block + at.localStep(axis);
        for (auto &[load, tile] : tiles)
          k.body.define(
              load, at,
              k.elements.convert(tile.load(at, slot, at.vector().lanes),
                                 tileType(load), prims::dtypeOf(load)));
        k.body.store(k.nest.stores, at);
        k.prefetch(at, tileAxis, lanes, [&](const Access &access) {
          return !access.isStore &&
                 contains(k.nest.axesOf(access.op), tileAxis);
        });
      });
    });
  };

  SmallVector<int64_t> outer = k.otherThan(only(axis) | only(tileAxis));
  SmallVector<int64_t> sizes(outer.size(), 1);
  outer.push_back(tileAxis);
  SmallVector<int64_t> axes = outer;
  axes.push_back(axis);
  sizes.append({std::max<int64_t>(schedule.getTaskRows() / lanes, 1), block});
  return k.tasks(axes, sizes, [&](const Point &task) {
    k.loops.loop(task, outer, emitStrip);
  });
}
