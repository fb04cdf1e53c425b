//===- Interpreter.h - Running a syntax tree to build a program -*- C++ -*-===//

#ifndef THUNDERC_IMPORT_INTERPRETER_H
#define THUNDERC_IMPORT_INTERPRETER_H

#include "Object.h"
#include "Syntax/Program.h"

#include "llvm/Support/SourceMgr.h"

namespace thunderc::importer {

struct Journal;

/// Turns a place in the trace into a line and a column.
class Locator {
public:
  Locator(const llvm::SourceMgr &sources, mlir::MLIRContext &context);
  mlir::Location operator()(llvm::SMLoc loc) const;

private:
  const llvm::SourceMgr &sources;
  mlir::StringAttr file;
};

/// The first use of each operation that has no row.
std::vector<Refusal> findUnsupported(const syntax::Graph &graph);

mlir::OwningOpRef<mlir::ModuleOp> buildModule(const syntax::Program &program,
                                              const Locator &locate,
                                              Journal &journal);

// For what runs before and after the computation.

/// Takes a value for each parameter, and gives what the graph returns.
Object runGraph(const syntax::Graph &graph, ArrayRef<Object> arguments);
/// An expression in which the trace's names are not known.
Object evaluateConstant(const syntax::Node &node);

// For the rows that need more than their arguments.

/// Builds a nested graph in line, and gives what it returns.
Object inlineGraph(const syntax::Graph &graph, ArrayRef<Object> arguments);
/// The dtype that the trace gives for the running call's result.
std::optional<DType> annotatedDType();

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_H
