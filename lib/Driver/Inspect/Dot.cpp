//===- Dot.cpp - The program as a graph for Graphviz ----------------------===//
//
// A kernel is a cluster of its operations. What lies between the clusters is in
// memory.
//
//===----------------------------------------------------------------------===//

#include "Entries/NamedEntries.h"
#include "Inspect/Inspect.h"
#include "Inspect/Overview.h"

#include "thunderc/Prims/Ops.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::formatv;

/// Graphviz gives a meaning to backslashes, and to HTML's entities.
static std::string label(ArrayRef<std::string> lines) {
  std::string text;
  for (const std::string &line : lines) {
    text += text.empty() ? "label=\"" : "\\n";
    for (char c : line) {
      if (c == '"' || c == '\\')
        text += '\\';
      text += c == '&' ? "&amp;" : StringRef(&c, 1);
    }
  }
  return text + '"';
}

namespace {
class Graph {
public:
  Graph(Operation *entry, const llvm::SourceMgr &sources)
      : overview(entry, sources) {}

  std::string draw();

private:
  using Node = unsigned;

  Node addOperation(Operation *op, const std::string &name);
  Node nodeOfBuffer(Value buffer);
  void connect(ValueRange operands, Node user);
  void drawBody(NestOp nest);

  Overview overview;
  /// A load stands for its buffer. Constants and indices are not drawn.
  llvm::DenseMap<Value, Node> nodes;
  llvm::SetVector<std::pair<Node, Node>> edges;
  Node count = 0;
  std::string buffers, clusters;
};
} // namespace

Graph::Node Graph::addOperation(Operation *op, const std::string &name) {
  clusters += formatv(
      "    n{0} [{1}];\n", count,
      label({name, "line " + std::to_string(overview.lineOf(op).line)}));
  return count++;
}

Graph::Node Graph::nodeOfBuffer(Value buffer) {
  // In the order of Overview::Buffer::Role.
  static constexpr llvm::StringLiteral colors[] = {"#cfe3f7", "#d3ecd0",
                                                   "#e6e6e6", "#fde8c4"};
  auto [entry, isNew] = nodes.try_emplace(buffer, count);
  if (isNew) {
    const auto &[role, name, type] = overview.describe(buffer);
    buffers += formatv("  n{0} [{1}, style=filled, fillcolor=\"{2}\"];\n",
                       count++, label({name, type}), colors[role]);
  }
  return entry->second;
}

void Graph::connect(ValueRange operands, Node user) {
  for (Value operand : operands)
    if (isa<BufferType>(operand.getType()))
      edges.insert({nodeOfBuffer(operand), user});
    else if (auto found = nodes.find(operand); found != nodes.end())
      edges.insert({found->second, user});
}

void Graph::drawBody(NestOp nest) {
  for (Operation &op : *nest.getBody()) {
    std::string name = operationName(&op).str();
    if (isa<prims::ConvertOp>(op))
      name = "to " + info(prims::dtypeOf(op.getResult(0))).name.str();
    if (!name.empty()) {
      Node node = addOperation(&op, name);
      connect(op.getOperands(), node);
      nodes[op.getResult(0)] = node;
    } else if (auto load = dyn_cast<LoadOp>(op)) {
      Node node = nodeOfBuffer(load.getBuffer());
      nodes[load] = node;
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      Operation *source = store.getValue().getDefiningOp();
      Node node = nodes.lookup(store.getValue());
      if (!store.getPositions().empty() || operationName(source).empty()) {
        node = addOperation(store, !store.getPositions().empty() ? "scatter"
                                   : isa<LoadOp>(source)         ? "copy"
                                                                 : "fill");
        connect(store.getValue(), node);
        connect(store.getPositions(), node);
      }
      edges.insert({node, nodeOfBuffer(store.getBuffer())});
    }
  }
}

std::string Graph::draw() {
  for (auto [number, kernel] : llvm::enumerate(overview.kernels)) {
    clusters += formatv(
        "  subgraph cluster_{0} {{\n    {1};\n", number,
        label({formatv("kernel {0}: {1}", number, kindOf(kernel)).str()}));
    if (auto nest = dyn_cast<NestOp>(kernel)) {
      drawBody(nest);
    } else {
      Node node = addOperation(kernel, kindOf(kernel).str());
      Effects effects(kernel);
      connect(effects.reads.getArrayRef(), node);
      for (Value buffer : effects.writes)
        edges.insert({node, nodeOfBuffer(buffer)});
    }
    clusters += "  }\n";
  }
  std::string text =
      "digraph program {\n"
      "  graph [fontname=Helvetica, fontsize=11, labeljust=l, "
      "style=\"rounded,filled\", fillcolor=\"#f4f4f4\", color=\"#888888\"];\n"
      "  node [fontname=Helvetica, fontsize=10, shape=box, "
      "style=\"rounded,filled\", fillcolor=white];\n" +
      buffers + clusters;
  for (auto [from, to] : edges)
    text += formatv("  n{0} -> n{1};\n", from, to);
  return text + "}\n";
}

std::string thunderc::drawGraph(mlir::ModuleOp module,
                                const llvm::SourceMgr &sources) {
  std::string text;
  for (Operation *entry : namedEntriesOf(module))
    text += Graph(entry, sources).draw();
  return text;
}
