//===- Graphs.h - Calling a nested graph from a row -------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_TRACERS_GRAPHS_H
#define THUNDERC_IMPORT_OPERATIONS_TRACERS_GRAPHS_H

#include "Interpreter/Interpreter.h"

namespace thunderc::importer {

using Objects = SmallVector<Object, 2>;

/// As inlineGraph. What is built afterwards is again at the caller's place.
inline Object callGraph(const Object &graph, ArrayRef<Object> operands,
                        bool checksTypes = true) {
  const auto *callee = graph.getIf<const syntax::Graph *>();
  if (!callee)
    refuse("expected a graph, but got {0}", graph.describe());
  mlir::Location call = builder().getLoc();
  Object result = inlineGraph(**callee, operands, checksTypes);
  builder().setLoc(call);
  return result;
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_TRACERS_GRAPHS_H
