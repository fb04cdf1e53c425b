//===- Interpreter.h - Running a syntax tree to build a program -*- C++ -*-===//

#ifndef THUNDERC_IMPORT_INTERPRETER_INTERPRETER_H
#define THUNDERC_IMPORT_INTERPRETER_INTERPRETER_H

#include "Syntax/Program.h"
#include "Values/Object.h"

#include "llvm/ADT/StringMap.h"

#include "thunderc/Import/Import.h"

namespace thunderc::importer {

/// What running a program shows that its text does not.
struct Journal {
  void note(const syntax::Statement &statement, const Object &result) {
    const auto *tensor = result.getIf<Tensor>();
    ran[&statement] = tensor ? std::optional(tensor->dtype()) : std::nullopt;
  }

  /// The statements that ran as they stand, and not by their decompositions,
  /// each with its result's dtype if that is a tensor.
  llvm::DenseMap<const syntax::Statement *, std::optional<DType>> ran;
  /// For a call that gave a tensor other sizes or strides, the name of that
  /// operand. It stands for the call's result from then on.
  llvm::DenseMap<const syntax::Statement *, StringRef> rebound;
  /// The paths of what a prologue or an interface passes on.
  std::vector<std::string> forComputation, forEpilogue;
  /// Where either speaks of each path.
  llvm::StringMap<llvm::SMLoc> places;
};

using Locator = std::function<mlir::Location(llvm::SMLoc)>;

/// The first use of each operation that has no row.
std::vector<Refusal> findUnsupported(const syntax::Graph &graph,
                                     const ImportOptions &options);

mlir::OwningOpRef<mlir::ModuleOp> buildModule(const syntax::Program &program,
                                              const Locator &locate,
                                              Journal &journal);

// For what runs before and after the computation.

/// Takes a value for each parameter, and gives what the graph returns.
Object runGraph(const syntax::Graph &graph, ArrayRef<Object> arguments);
/// An expression in which the trace's names are not known.
Object evaluateConstant(const syntax::Node &node);

// For the rows that need more than their arguments.

/// Builds a nested graph in line, and gives what it returns. Without
/// `checksTypes`, the types that it states do not count.
Object inlineGraph(const syntax::Graph &graph, ArrayRef<Object> arguments,
                   bool checksTypes = true);
/// The dtype that the trace gives for the running call's result.
std::optional<DType> annotatedDType();

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_INTERPRETER_H
