//===- Import.cpp - From a trace to the prims dialect ---------------------===//

#include "thunderc/Import/Import.h"

#include "Interpreter/Annotations.h"
#include "Interpreter/Branches.h"
#include "Interpreter/Interpreter.h"
#include "Interpreter/Places.h"
#include "Paste/Paste.h"
#include "Record/Record.h"
#include "Syntax/Json.h"
#include "Table/Callee.h"
#include "Values/Sizes/Scope.h"

namespace thunderc {
using namespace importer;

static const llvm::MemoryBuffer &mainBuffer(const llvm::SourceMgr &sources) {
  return *sources.getMemoryBuffer(sources.getMainFileID());
}

static syntax::Program readProgram(const llvm::SourceMgr &sources,
                                   unsigned choice) {
  paste::Chosen chosen = paste::readProgram(sources, choice);
  syntax::Program &program = chosen.program;
  // A JSON trace already has these guards.
  if (!chosen.isJson) {
    guardBranches(program.computation);
    if (program.prologue)
      guardBranches(*program.prologue);
  }
  return std::move(program);
}

/// Diagnostics then quote the line as the user sees it.
static void decodeInPlace(llvm::SourceMgr &sources) {
  std::string text = paste::decode(mainBuffer(sources).getBuffer());
  if (text == mainBuffer(sources).getBuffer())
    return;
  auto plain = llvm::MemoryBuffer::getMemBufferCopy(
      text, mainBuffer(sources).getBufferIdentifier());
  sources = llvm::SourceMgr();
  sources.AddNewSourceBuffer(std::move(plain), {});
}

namespace {
/// A trace that has been read and run. `module` is null if it was refused.
struct Imported {
  Imported(llvm::SourceMgr &sources, mlir::MLIRContext &context,
           const ImportOptions &options);

  Record record() const { return {program, journal, *module, *locate}; }

  std::optional<Locator> locate;
  syntax::Program program;
  Journal journal;
  mlir::OwningOpRef<mlir::ModuleOp> module;

private:
  void build(const ImportOptions &options);
};
} // namespace

void Imported::build(const ImportOptions &options) {
  while (!module)
    try {
      module = SizeScope::run(options, program.computation, [&] {
        journal = Journal();
        return buildModule(program, *locate, journal);
      });
    } catch (const Refusal &refusal) {
      if (!fixNumbersOfCall(program.computation, refusal.loc))
        throw;
    }
}

Imported::Imported(llvm::SourceMgr &sources, mlir::MLIRContext &context,
                   const ImportOptions &options) {
  decodeInPlace(sources);
  const Locator &at = locate.emplace(sources, context);
  std::vector<Refusal> refusals;
  try {
    program = readProgram(sources, options.program);
    syntax::Graph &graph = program.computation;
    correctAnnotations(graph);
    for (StringRef layout : options.layouts)
      stateLayout(graph, layout);
    refusals = findUnsupported(graph);
    if (refusals.empty())
      build(options);
  } catch (const Conflict &conflict) {
    mlir::emitError(at(conflict.loc), conflict.message)
            .attachNote(at(conflict.other.loc))
        << conflict.other.message;
  } catch (const Refusal &refusal) {
    refusals.push_back(refusal);
  }
  for (const Refusal &refusal : refusals)
    mlir::emitError(at(refusal.loc), refusal.message);
}

mlir::OwningOpRef<mlir::ModuleOp> importTrace(llvm::SourceMgr &sources,
                                              mlir::MLIRContext &context,
                                              const ImportOptions &options,
                                              std::string *record) {
  Imported imported(sources, context, options);
  if (imported.module && record)
    *record = imported.record().text();
  return std::move(imported.module);
}

mlir::OwningOpRef<mlir::ModuleOp>
verifyTrace(llvm::SourceMgr &sources, mlir::MLIRContext &context,
            const ImportOptions &options, StringRef record, StringRef library) {
  Imported imported(sources, context, options);
  if (!imported.module || failed(imported.record().compare(record, library)))
    return nullptr;
  return std::move(imported.module);
}

/// Replaces calls by their decompositions wherever those are what is run.
static void flatten(std::vector<syntax::Statement> &statements,
                    std::vector<syntax::Statement> &flat) {
  for (syntax::Statement &statement : statements) {
    std::vector<syntax::Statement> children;
    flatten(statement.decomposition, children);
    if (!children.empty() &&
        !Callee(statement.value.name).overridesDecomposition()) {
      llvm::move(children, std::back_inserter(flat));
      continue;
    }
    statement.decomposition = std::move(children);
    flat.push_back(std::move(statement));
  }
}

mlir::LogicalResult printJsonTrace(llvm::SourceMgr &sources,
                                   mlir::MLIRContext &context,
                                   llvm::raw_ostream &os,
                                   const ImportOptions &options) {
  Imported imported(sources, context, options);
  if (!imported.module)
    return mlir::failure();
  syntax::Graph &graph = imported.program.computation;
  std::vector<syntax::Statement> nested = std::exchange(graph.body, {});
  flatten(nested, graph.body);
  syntax::printJson(imported.program, os);
  return mlir::success();
}

void printOperations(llvm::raw_ostream &os) {
  const Table &table = Table::get();
  os << "| Operation | Overloads |\n| --- | --- |\n";
  for (StringRef name : table.names()) {
    os << "| `" << name << "` | ";
    llvm::interleaveComma(
        table.overloads(name), os,
        [&](Table::Overload overload) { os << overload.name; });
    os << " |\n";
  }
}

} // namespace thunderc
