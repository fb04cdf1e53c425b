//===- Transforms.h - Fast Fourier transforms -------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_SIGNALS_TRANSFORMS_H
#define THUNDERC_IMPORT_OPERATIONS_SIGNALS_TRANSFORMS_H

#include "Table/Table.h"

namespace thunderc::importer {

inline Expr halfSpectrum(const Expr &length) { return floorDiv(length, 2) + 1; }

/// The whole spectrum along the last dimension. No transform here is scaled.
Tensor transformWhole(const Tensor &x, bool forward);
/// The first half of a real signal's spectrum, along the last dimension.
Tensor transformReal(const Tensor &x, bool forward);
/// The real signal of `n` points that has this half of a spectrum.
Tensor transformToReal(const Tensor &half, const Expr &n, bool forward);
/// Along dimension 1, by Stockham's stages, which need no reordering. Vectors
/// run along the last dimension, which no stage touches. The last stage also
/// multiplies by any `factors`, which are like one of the batch.
Tensor transformColumns(const Tensor &x, bool forward,
                        const MaybeTensor &factors = {});

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_SIGNALS_TRANSFORMS_H
