//===- Import.cpp - From a trace to the prims dialect ---------------------===//

#include "thunderc/Import/Import.h"

#include "Interpreter/Annotations.h"
#include "Interpreter/Branches.h"
#include "Interpreter/Interpreter.h"
#include "Interpreter/Places.h"
#include "Record/Record.h"
#include "Syntax/Json.h"
#include "Syntax/Lines.h"
#include "Table/Callee.h"
#include "Values/Sizes/Scope.h"

namespace thunderc {
using namespace importer;

static const llvm::MemoryBuffer &mainBuffer(const llvm::SourceMgr &sources) {
  return *sources.getMemoryBuffer(sources.getMainFileID());
}

/// Whether the graphs are a prologue, its computation and perhaps its epilogue.
static bool belongTogether(ArrayRef<syntax::Graph> graphs) {
  auto count = [&](StringRef name) {
    return llvm::count_if(
        graphs, [&](const syntax::Graph &graph) { return graph.name == name; });
  };
  return count("prologue") == 1 && count("computation") == 1 &&
         count("epilogue") <= 1 && count("epilogue") + 2 == std::ssize(graphs);
}

static syntax::Program readProgram(const llvm::SourceMgr &sources,
                                   unsigned choice) {
  StringRef text = mainBuffer(sources).getBuffer();
  if (std::optional<StringRef> json = syntax::findJson(text)) {
    syntax::Program program = syntax::parseJson(*json);
    if (choice > 1)
      refuseAt(program.computation.loc,
               "--program {0}: a JSON trace is one program", choice);
    return program;
  }
  std::vector<syntax::Graph> graphs = syntax::parsePython(text);
  require(!graphs.empty(), "found no trace: expected Thunder's 'def', FX's "
                           "'class' or a JSON object");
  if (choice > graphs.size() ||
      (choice == 0 && graphs.size() > 1 && !belongTogether(graphs))) {
    SmallVector<std::string> list;
    for (auto [index, graph] : llvm::enumerate(graphs))
      list.push_back(llvm::formatv("{0} is '{1}' at line {2}", index + 1,
                                   graph.name,
                                   sources.FindLineNumber(graph.loc)));
    refuseAt(graphs.back().loc,
             "choose one of the file's programs with --program: {0}",
             llvm::join(list, ", "));
  }

  for (syntax::Graph &graph : graphs)
    if (graph.name != "epilogue")
      guardBranches(graph);
  llvm::MutableArrayRef<syntax::Graph> chosen = graphs;
  if (!belongTogether(chosen) ||
      (choice != 0 && graphs[choice - 1].name != "prologue")) {
    chosen = chosen.drop_front(std::max(choice, 1U) - 1);
    if (chosen.front().name != "prologue")
      return {.computation = std::move(chosen.front())};
    chosen = chosen.take_front(belongTogether(chosen.take_front(3)) ? 3 : 2);
    if (!belongTogether(chosen))
      refuseAt(chosen.front().loc, "a prologue needs its computation, printed "
                                   "after it in the same file");
  }
  syntax::Program program;
  for (syntax::Graph &graph : chosen)
    (graph.name == "prologue"   ? program.prologue.emplace()
     : graph.name == "epilogue" ? program.epilogue.emplace()
                                : program.computation) = std::move(graph);
  return program;
}

/// Diagnostics then quote the line as the user sees it.
static void decodeInPlace(llvm::SourceMgr &sources) {
  std::optional<std::string> text =
      syntax::decode(mainBuffer(sources).getBuffer());
  if (!text)
    return;
  auto plain = llvm::MemoryBuffer::getMemBufferCopy(
      *text, mainBuffer(sources).getBufferIdentifier());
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
      module = SizeScope::run(options, program.computation.loc, [&] {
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

mlir::LogicalResult verifyTrace(llvm::SourceMgr &sources,
                                mlir::MLIRContext &context,
                                const ImportOptions &options, StringRef record,
                                StringRef library) {
  Imported imported(sources, context, options);
  return imported.module ? imported.record().compare(record, library)
                         : mlir::failure();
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
