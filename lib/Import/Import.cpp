//===- Import.cpp - From a trace to the prims dialect ---------------------===//

#include "thunderc/Import/Import.h"

#include "Callee.h"
#include "Interpreter.h"
#include "Syntax/Json.h"

namespace thunderc {
using namespace importer;

/// Carries out `--layout option`.
static void stateLayout(syntax::Graph &graph, StringRef option) {
  auto [name, layout] = option.split('=');
  syntax::Type *type = nullptr;
  auto search = [&](llvm::MutableArrayRef<syntax::Binding> bindings) {
    for (syntax::Binding &binding : bindings)
      if (binding.name == name &&
          binding.type.kind == syntax::Type::Kind::Tensor)
        type = &binding.type;
  };
  search(graph.parameters);
  // A backward trace unpacks its tensors from collections.
  for (syntax::Statement &statement : graph.body)
    if (statement.unpacks && statement.value.kind == syntax::Node::Kind::Name)
      search(statement.targets);
  if (!type)
    refuseAt(graph.loc, "--layout {0}: no tensor parameter is named '{1}'",
             option, name);

  size_t rank = type->sizes.size();
  if (layout == "contiguous") {
    type->strides.reset();
  } else if (layout == "channels_last" || layout == "channels_last_3d") {
    if (rank != 5 && (rank != 4 || layout.ends_with("3d")))
      refuseAt(type->loc, "--layout {0}: '{1}' has {2} dimensions", option,
               name, rank);
    type->strides = channelsLastStrides(type->sizes);
  } else {
    type->strides.emplace();
    for (StringRef text : llvm::split(layout.trim("[]()"), ',')) {
      int64_t stride;
      if (text.trim().getAsInteger(10, stride))
        refuseAt(type->loc,
                 "--layout {0}: expected strides such as '1,3', "
                 "'channels_last' or 'contiguous'",
                 option);
      type->strides->push_back(stride);
    }
  }
}

static syntax::Graph readProgram(StringRef text) {
  if (syntax::isJson(text))
    return syntax::parseJson(text);
  std::vector<syntax::Graph> graphs = syntax::parsePython(text);
  if (graphs.empty())
    refuseAt(llvm::SMLoc::getFromPointer(text.data()),
             "found no trace: expected Thunder's 'def', FX's 'class' or a JSON "
             "object");
  for (const syntax::Graph &graph : graphs)
    if (graph.name == "prologue")
      refuseAt(graph.loc, "a prologue is not supported; pass the computation "
                          "trace alone");
  if (graphs.size() > 1)
    refuseAt(graphs[1].loc,
             "the file holds {0} programs, and this is the second; pass one "
             "at a time",
             graphs.size());
  return std::move(graphs.front());
}

/// Leaves the program in `graph`.
static mlir::OwningOpRef<mlir::ModuleOp> import(llvm::SourceMgr &sources,
                                                mlir::MLIRContext &context,
                                                const ImportOptions &options,
                                                syntax::Graph &graph) {
  Locator locate(sources, context);
  std::vector<Refusal> refusals;
  try {
    graph = readProgram(
        sources.getMemoryBuffer(sources.getMainFileID())->getBuffer());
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
