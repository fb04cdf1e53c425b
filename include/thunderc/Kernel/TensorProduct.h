//===- TensorProduct.h - A nest, read as tensor cores do --------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_TENSORPRODUCT_H
#define THUNDERC_KERNEL_TENSORPRODUCT_H

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/Targets.h"
#include "thunderc/Runtime/SharedMemory.h"

namespace thunderc::kernel {

/// What tensor cores multiply, with PTX's names. Counted in bytes, every kind
/// has the same layout: an instruction sums 32 bytes of each row.
struct MmaKind {
  /// Null if there is none.
  static const MmaKind *of(DType factor);

  DType factor, sum;
  llvm::StringLiteral factorName, sumName;
};

/// One asynchronous copy moves a *chunk*, and one step of a product takes so
/// many bytes of each row.
constexpr int64_t chunkBytes = 16, stepBytes = 128;

/// A value of the kind's dtype, or zero where one of some conditions fails.
struct Factor {
  /// As the reduction takes it.
  Value operand;
  Value narrow;
  SmallVector<Value> conditions;
};

/// result[batch, row, column] = the sum of left[batch, row, term] *
/// right[batch, column, term], where each of the four is any number of axes. In
/// a convolution, the rows are pixels and the terms are taps and channels.
struct TensorProduct {
  static std::optional<TensorProduct> of(const Analysis &nest, GpuAttr gpu);
  /// The same, if also every factor is ready.
  static std::optional<TensorProduct> readyOf(const Analysis &nest,
                                              GpuAttr gpu);

  /// Whether it is a load in aligned chunks along the innermost term.
  bool isReady(const Factor &factor) const;
  const Factor &left() const { return factors.front(); }
  /// One for each of the nest's reductions.
  ArrayRef<Factor> rights() const { return ArrayRef(factors).drop_front(); }

  Expr sizeOf(ArrayRef<int64_t> axes) const;
  int64_t termsPerChunk() const {
    return chunkBytes / info(kind->factor).bytes;
  }
  /// In a row. Each run of the innermost term starts a new one.
  Expr countChunks() const;
  Expr countSteps() const {
    return ceilDiv(countChunks(), stepBytes / chunkBytes);
  }

  /// In a nest that is cut, each piece takes a share of the steps.
  Expr stepsPerPiece() const {
    return ceilDiv(countSteps(), nest->isCut ? nest->extents[0] : 1);
  }

  const Analysis *nest;
  const MmaKind *kind;
  /// Outermost first. The innermost column is the first store's innermost axis.
  SmallVector<int64_t> batch, rows, columns, terms;
  SmallVector<Factor, 3> factors;
};

/// How a block's warps share a tile of sums, and what that takes.
struct WarpGrid {
  /// The `width` is the columns of all the right factors together.
  WarpGrid(int64_t rows, int64_t width);

  int64_t threads() const { return 32 * alongRows * alongColumns * alongTerms; }
  /// The sums take the place of the factors when those are done with.
  int64_t sharedBytes(int64_t stages) const;
  int64_t stageBytes() const { return (rows + width) * stepBytes; }
  /// Of a row of 32-bit sums. The padding spreads four rows over all banks.
  int64_t sumsPitch() const { return (width + 8) * 4; }

  int64_t rows, width;
  int64_t alongRows = 1, alongColumns = 1, alongTerms = 1;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_TENSORPRODUCT_H
