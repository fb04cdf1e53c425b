//===- Pieces.h - A long axis, as pieces for the threads --------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CPU_TRANSFORMS_PIECES_H
#define THUNDERC_KERNEL_CPU_TRANSFORMS_PIECES_H

#include "Builder/NestBuilder.h"

namespace thunderc::kernel {

/// Some whole pieces of a reduced axis of constant length, and perhaps a
/// shorter one. Each piece has a result for each position of the other axes.
/// `splitReduction` masks its last piece instead, which a product's tiles and a
/// scan cannot.
class Pieces {
public:
  /// About `wanted` of them.
  Pieces(const Analysis &nest, int64_t axis, int64_t wanted);

  int64_t count() const { return llvm::divideCeilSigned(extent, length); }
  /// A buffer for a result of each piece.
  Value allocateResults(DType dtype) const;
  /// Where one of those is, for the nest's axes at these positions.
  Expr placeOf(const Expr &piece, ArrayRef<Expr> positions) const;

  /// What is being built: a nest with the piece as axis 0, and then the old
  /// nest's axes, which are at `positions`.
  struct Part {
    NestBuilder &builder;
    Expr piece;
    ArrayRef<Expr> positions;
  };
  /// Builds one such nest for the whole pieces, and one for the short one.
  void forEachPart(function_ref<void(const Part &)> build) const;
  /// A copy of one of the old nest's reductions, over one piece.
  static Value reduce(const Part &part, ReduceOp old,
                      const mlir::IRMapping &values, bool running);
  /// Builds the nests that reduce each piece. Returns a buffer of results for
  /// each of the old nest's reductions.
  llvm::DenseMap<Operation *, Value> reduceEach() const;
  /// The nest's extents, with 1 for the reduced axes.
  Exprs keptExtents() const;

private:
  const Analysis &nest;
  int64_t axis, extent, length;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CPU_TRANSFORMS_PIECES_H
