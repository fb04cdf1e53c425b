//===- Tiles.h - The pieces of a contraction's loops ------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_CONTRACTION_TILES_H
#define THUNDERC_CODEGEN_CPU_CONTRACTION_TILES_H

#include "Cpu/CpuKernel.h"
#include "Cpu/Microkernel.h"

#include "thunderc/Kernel/Product.h"

namespace thunderc::codegen {

/// A product's columns come in *panels*, as wide as a tile, and its terms in
/// *slices*. A *block* is a few panels of one slice of the right operand.
class Tiles {
protected:
  using Bindings = decltype(Point::axes);

  struct Block {
    Expr firstPanel, panels, slice;
    /// The positions that it has of the term at which slices are cut.
    Expr begin, count;
  };
  /// What a tile prefetches. The tiles that use a block share the prefetching
  /// of the next. In elements of each stream, number `tile` of them starts at
  /// `distance + tile * share` from its panel, and moves on by `stride` for
  /// each term.
  struct Prefetch {
    Expr distance, share, stride, tile;
    /// The most that `stride` is expected to be; 0 to fetch nothing.
    int64_t maxStride = 0;
    CacheLevel into = CacheLevel::L2;
  };

  explicit Tiles(CpuKernel &k);

  /// Binds the terms that a slice has one position of.
  Block enter(Point &point, const Expr &columns, const Expr &slice);
  /// The point, limited to the block's columns.
  Point withinColumns(const Point &point, const Block &block);
  /// Copies the block to the stack, if the schedule says so.
  void stage(const Point &point, const Block &block);
  /// Whether the right operands lie in memory as panels.
  bool hasPanels() const { return product.hasPanels(lanes * vectors); }
  /// For a block that `users` of the product's `tiles` multiply by.
  Prefetch prefetchNextBlock(Point &point, const Block &block,
                             const Expr &users, const Expr &tiles,
                             const Expr &isFollowed);
  /// One sum's products over a panel of the block, row by row.
  Values multiplyTile(const Point &point, const Block &block,
                      ArrayRef<Bindings> rows, const Expr &panel, size_t sum,
                      const Prefetch &ahead);
  /// The same for an edge tile, which has fewer rows. If the right operand is
  /// in panels it reads those, so the block need not have been staged.
  Values multiplyEdge(const Point &point, const Block &block,
                      ArrayRef<Bindings> rows, const Expr &panel, size_t sum);

  /// Binds an axis to `width` positions from `start`, as a vector if several.
  void bind(Point &point, int64_t axis, const Expr &start, int64_t width = 1);
  /// Binds some axes to their position of this number, in row-major order.
  void unflatten(Point &point, ArrayRef<int64_t> axes, Expr number);
  /// Moves them on by 0 or 1 in that order, with no division.
  void increment(Point &point, ArrayRef<int64_t> axes, Expr step);

  CpuKernel &k;
  kernel::CpuContractionAttr schedule;
  kernel::Product product;
  /// Of the sums.
  DType dtype;
  int64_t lanes, vectors, panelsPerBlock;
  /// The most terms in a slice.
  int64_t depth;
  Expr panels, slices;

private:
  /// Some positions of the innermost term, and the first one's place in the
  /// slice.
  struct Run {
    Expr begin;
    Terms terms;
    Expr place;
  };
  using VisitRun = function_ref<Values(Point, const Run &, ValueRange)>;

  /// Gets a group's first term's place in the slice, and what visits its runs.
  using VisitGroup = function_ref<void(const Point &, const Expr &,
                                       function_ref<Values(ValueRange)>)>;

  Values forRuns(const Point &point, const Block &block, ValueRange carried,
                 VisitRun visit, VisitGroup visitGroup = nullptr);

  /// Fetches ahead from a right operand that is not in panels.
  void prefetchRight(const Point &point, size_t sum, int64_t axis,
                     int64_t distance);
  Expr stagedSlot(const Expr &panel, const Expr &place,
                  const Expr &vector) const;
  /// Stores a vector of columns for each of some neighbouring terms.
  void put(const Point &point, size_t sum, const Expr &step, const Expr &place,
           ArrayRef<Value> terms);
  void stageRows(Point point, const Block &block, size_t sum);
  void stageTransposed(Point point, const Block &block, size_t sum);

  /// Of the right operands, which have to be in panels.
  int64_t countSections() const;
  /// The elements that each section of a panel has for a term, and their bytes.
  std::pair<int64_t, int64_t> streamedPerTerm() const;
  /// For a tile that is the only user of its panel.
  Prefetch prefetchAlongPanel() const;
  /// Where a row's run of the left operand starts: in its buffer, or in zeros.
  Value findRun(const Point &row, const Run &run);

  /// Slices are cut at `product.terms[cut]`, every `span` positions.
  size_t cut;
  int64_t span;
  kernel::DotInstruction dot;
  /// The left operand, if each row is read through a pointer. That of a row in
  /// the padding points to `zeros`.
  std::optional<kernel::GuardedLoad> indirect;
  Value zeros;
  SmallVector<Scratch> staged;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_CONTRACTION_TILES_H
