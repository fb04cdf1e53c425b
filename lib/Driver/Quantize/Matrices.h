//===- Matrices.h - The weights that are worth quantising -------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_MATRICES_H
#define THUNDERC_DRIVER_QUANTIZE_MATRICES_H

#include "Quantize/Rounding.h"

#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Prims/Attention.h"
#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Weights.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// An operand of a product, or the table of a gather, that is a weight.
struct Site {
  mlir::OpOperand *operand;
  /// The weight, which may have been cast since.
  prims::Source source;
  /// The operand's axis along which the weight's rows run.
  int64_t channel;
};

/// A weight, as rows that a product sums along.
struct Matrix {
  /// The weight's values in this order.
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

/// Lets the products by weights that came quantised round their other factor.
/// Returns whether there are any.
bool markQuantizedProducts(mlir::ModuleOp module);
/// Makes a weight of each large factor or table that is computed from weights.
llvm::Error evaluateFactors(mlir::ModuleOp module, WeightMatches &weights);
std::vector<Matrix> findMatrices(mlir::ModuleOp module);

prims::WeightOp weightOf(prims::Builder &b, StringRef name, DType dtype,
                         ArrayRef<Expr> sizes);
/// Adds a tensor that owns its bytes.
const StoredTensor &addTensor(WeightMatches &weights, const std::string &name,
                              DType dtype, ArrayRef<Expr> sizes,
                              StringRef bytes);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_MATRICES_H
