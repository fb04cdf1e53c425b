//===- Special.h - What special functions share -----------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_ELEMENTWISE_SPECIAL_H
#define THUNDERC_IMPORT_OPERATIONS_ELEMENTWISE_SPECIAL_H

#include "Table/Table.h"

namespace thunderc::importer {

/// The sum of c[k] x^k for k < terms, with c[0] = 1 and c[k] = c[k-1] ratio(k).
Tensor series(const Tensor &x, int terms, function_ref<double(double)> ratio);

/// Eager lacks some of the functions for the 16-bit floats.
enum Precisions : uint8_t { AnyFloat, NoHalves };

/// Applies `function` element by element, in f64.
Object evaluate(ArrayRef<Tensor> operands, Precisions precisions,
                function_ref<Tensor(ArrayRef<Tensor>)> function);
/// Adds a row that evaluates a function of one tensor.
void addFunction(Table &table, StringRef schema, Precisions precisions,
                 Tensor (*function)(Tensor));

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_ELEMENTWISE_SPECIAL_H
