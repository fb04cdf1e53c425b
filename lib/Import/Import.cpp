//===- Import.cpp - From a trace to the prims dialect ---------------------===//

#include "thunderc/Import/Import.h"

#include "Annotations.h"
#include "Callee.h"
#include "Interpreter.h"
#include "Syntax/Json.h"
#include "Syntax/Lines.h"

namespace thunderc {
using namespace importer;

static const llvm::MemoryBuffer &mainBuffer(const llvm::SourceMgr &sources) {
  return *sources.getMemoryBuffer(sources.getMainFileID());
}

static syntax::Graph readProgram(const llvm::SourceMgr &sources,
                                 unsigned choice) {
  StringRef text = mainBuffer(sources).getBuffer();
  std::vector<syntax::Graph> graphs;
  if (std::optional<StringRef> json = syntax::findJson(text))
    graphs.push_back(syntax::parseJson(*json));
  else
    graphs = syntax::parsePython(text);
  require(!graphs.empty(), "found no trace: expected Thunder's 'def', FX's "
                           "'class' or a JSON object");
  if (choice > graphs.size() || (choice == 0 && graphs.size() > 1)) {
    SmallVector<std::string> list;
    for (auto [index, graph] : llvm::enumerate(graphs))
      list.push_back(llvm::formatv("{0} is '{1}' at line {2}", index + 1,
                                   graph.name,
                                   sources.FindLineNumber(graph.loc)));
    refuseAt(graphs.back().loc,
             "choose one of the file's programs with --program: {0}",
             llvm::join(list, ", "));
  }
  syntax::Graph &graph = graphs[std::max(choice, 1U) - 1];
  if (graph.name == "prologue")
    refuseAt(graph.loc,
             "a prologue is not supported; pass the computation trace");
  return std::move(graph);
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

/// Leaves the program in `graph`.
static mlir::OwningOpRef<mlir::ModuleOp> import(llvm::SourceMgr &sources,
                                                mlir::MLIRContext &context,
                                                const ImportOptions &options,
                                                syntax::Graph &graph) {
  decodeInPlace(sources);
  Locator locate(sources, context);
  std::vector<Refusal> refusals;
  try {
    graph = readProgram(sources, options.program);
    correctAnnotations(graph);
    for (StringRef layout : options.layouts)
      stateLayout(graph, layout);
    refusals = findUnsupported(graph);
    if (refusals.empty())
      return buildModule(graph, locate);
  } catch (const Refusal &refusal) {
    refusals.push_back(refusal);
  }
  for (const Refusal &refusal : refusals)
    mlir::emitError(locate(refusal.loc), refusal.message);
  return nullptr;
}

mlir::OwningOpRef<mlir::ModuleOp> importTrace(llvm::SourceMgr &sources,
                                              mlir::MLIRContext &context,
                                              const ImportOptions &options) {
  syntax::Graph graph;
  return import(sources, context, options, graph);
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
  syntax::Graph graph;
  if (!import(sources, context, options, graph))
    return mlir::failure();
  std::vector<syntax::Statement> nested = std::exchange(graph.body, {});
  flatten(nested, graph.body);
  syntax::printJson(graph, os);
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
