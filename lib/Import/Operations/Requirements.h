//===- Requirements.h - Refusing unsuitable operands ------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_REQUIREMENTS_H
#define THUNDERC_IMPORT_OPERATIONS_REQUIREMENTS_H

#include "Table/Table.h"

namespace thunderc::importer {

/// For operators that do not promote. Absent operands pass.
inline void requireSameDType(const Tensor &x, ArrayRef<MaybeTensor> others) {
  for (const MaybeTensor &other : others)
    if (other)
      require(other->dtype() == x.dtype(),
              "expected operands of the same dtype, but got {0} and {1}",
              x.dtype(), other->dtype());
}

inline void requireRank(StringRef name, const Tensor &x, int64_t least,
                        int64_t most) {
  require(x.rank() >= least && x.rank() <= most,
          least == most
              ? "expected {0} to be {1}-d, but got shape {3}"
              : "expected {0} to be {1}-d to {2}-d, but got shape {3}",
          name, least, most, x.shape());
}

inline void requireShape(StringRef name, const MaybeTensor &x,
                         ArrayRef<Expr> shape) {
  if (x)
    require(demandEqual(x->shape(), shape),
            "expected {0} of shape {1}, but got {2}", name, shape, x->shape());
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_REQUIREMENTS_H
