//===- Outdated.h - Tensors that were given other strides -------*- C++ -*-===//
//
// `t_`, `unsqueeze_` and their like change the tensor itself, under every name
// that it has. Here they give a new value, so the old one must not be used.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_INTERPRETER_OUTDATED_H
#define THUNDERC_IMPORT_INTERPRETER_OUTDATED_H

#include "Values/Object.h"

namespace thunderc::importer {

class OutdatedTensors {
public:
  void add(const Tensor &tensor);
  size_t size() const { return values.size(); }
  /// Whether the object is one of them, or holds one.
  bool areIn(const Object &object) const;

private:
  llvm::DenseSet<mlir::Value> values;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_OUTDATED_H
