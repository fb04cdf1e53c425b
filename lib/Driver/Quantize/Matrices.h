//===- Matrices.h - The weights that are worth quantising -------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_MATRICES_H
#define THUNDERC_DRIVER_QUANTIZE_MATRICES_H

#include "Quantize/Rounding.h"

#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Source.h"
#include "thunderc/Prims/Weights.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// An operand of a product, or the table of a gather, that is a weight.
struct Site {
  mlir::OpOperand *operand;
  /// The weight and the operand's index into it. Casts may lie between them.
  prims::Source source;
  /// The operand's axis along which the weight's rows run.
  int64_t channel;
};

/// A weight, as rows that a product sums along.
struct Matrix {
  /// The weight's values, with its dimensions in `order`.
  std::unique_ptr<float[]> load(const WeightMatches &weights) const;
  int64_t channels() const {
    return prims::sizesOf(prims::WeightOp(weight))[order.back()].hint();
  }

  prims::WeightOp weight;
  /// Its dimensions, with the summed ones last, and the channels last of all.
  SmallVector<int64_t> order;
  int64_t rows, columns;
  /// Whether the columns span the taps of a window as well.
  bool hasTaps;
  SmallVector<Site, 1> sites = {};
  Moments moments = {};
};

/// Each weight once, with all the sites that read it.
std::vector<Matrix> findMatrices(mlir::ModuleOp module);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_MATRICES_H
