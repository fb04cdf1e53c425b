//===- Rows.h - Taking rows through their stages ----------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_ROWS_H
#define THUNDERC_CODEGEN_LOOPS_ROWS_H

#include "Loops/Accumulator.h"

namespace thunderc::codegen {

class Rows {
public:
  /// The `tileRows` rows of a tile go through each stage together.
  Rows(Kernel &k, kernel::AxisSet row, int64_t tileRows = 1);

  void emitRow(const Point &point);
  /// Those of a stage's reductions that are along the row.
  SmallVector<Accumulator> accumulatorsOf(const Stage &stage,
                                          const Point &point) const;
  /// What a stage does at a point before it accumulates, and after. `member` is
  /// the row's number in its tile.
  void begin(const Stage &stage, const Point &at, const Expr &member = 0);
  void end(const Stage &stage, const Point &at, const Expr &member = 0);
  /// Starts and ends the columns' sums for one piece of the rows.
  void startColumns(const Point &piece);
  void finishColumns(const Point &piece);

  SmallVector<int64_t> axes;
  Stages stages;

private:
  void walk(const Point &point, Loops::Visit visit);
  Expr slotAt(const Point &point, const Expr &member) const {
    return member * k.countSlots(axes) + k.slotOf(point, axes);
  }
  Value restore(Value value, const Point &point, const Expr &member = 0);
  void save(Value value, const Point &point, Value emitted,
            const Expr &member = 0);
  /// Fetches the next rows' operands, and the lines that other stages store to.
  void prefetch(const Point &point, const Stage &stage);

  Kernel &k;
  int64_t tileRows;
  SmallVector<kernel::ReduceOp> columns;
  llvm::DenseMap<Value, Scratch> kept;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_ROWS_H
