//===- ArchiveReader.cpp - Reading a .pt2 archive -------------------------===//
//
// The graph, with all that `program.module()` checks and does around it.
//
//===----------------------------------------------------------------------===//

#include "Archive/ArchiveReader.h"

#include "Archive/Graphs.h"
#include "Archive/Guards.h"
#include "Archive/Payloads.h"
#include "Archive/Pytrees.h"
#include "Archive/Schema.h"
#include "Syntax/Contract.h"

#include "llvm/ADT/SetVector.h"

#include <deque>

namespace thunderc::importer::archive {
using namespace syntax;

namespace {

constexpr int64_t schemaMajor = 8;

Node nameOf(const Binding &binding) {
  return {.kind = Node::Kind::Name, .loc = binding.loc, .name = binding.name};
}

void forEachStatement(const Graph &graph,
                      function_ref<void(const Statement &)> visit) {
  llvm::for_each(graph.body, visit);
  for (const Graph &nested : graph.nested)
    forEachStatement(nested, visit);
}

/// The field of a spec that names what it stands for, such as `buffer_name`.
StringRef targetOf(const Node &spec) {
  for (const Node &field : members(spec))
    if (field.key.ends_with("_name"))
      return textOf(field);
  return "";
}

/// A token only orders effects, so it need not be passed. This takes its name.
Statement defineToken(Binding &parameter) {
  Node sizes{.kind = Node::Kind::List, .loc = parameter.loc};
  sizes.items.push_back({.kind = Node::Kind::Literal,
                         .loc = parameter.loc,
                         .literal = int64_t{0}});
  return {.targets = {{.name = std::exchange(parameter.name, "")}},
          .value = {.kind = Node::Kind::Call,
                    .loc = parameter.loc,
                    .name = "aten.zeros",
                    .items = {sizes}}};
}

/// Gives the parameters their keys, and the user's inputs as leaves.
std::vector<Node> readInputSpecs(const Node &specs, Graph &graph) {
  if (array(specs).size() != graph.parameters.size())
    refuseAt(specs.loc, "expected a spec for each of the graph's inputs");
  std::vector<Node> leaves;
  for (auto [json, parameter] : llvm::zip(specs.items, graph.parameters)) {
    const Node &spec = variantOf(json);
    if (spec.key == "constant_input")
      parameter.name = textOf(get(spec, "name"));
    if (spec.key == "constant_input" || spec.key == "user_input")
      leaves.push_back(nameOf(parameter));
    else if (llvm::is_contained({"parameter", "buffer", "tensor_constant"},
                                spec.key))
      parameter.stateKey = targetOf(spec);
    else if (spec.key == "token")
      graph.body.insert(graph.body.begin(), defineToken(parameter));
    else
      refuseAt(parameter.loc, "an input of the kind '{0}' is not supported",
               spec.key);
  }
  llvm::erase_if(graph.parameters,
                 [](auto &each) { return each.name.empty(); });
  return leaves;
}

void readOutputSpecs(const Node &specs, Graph &graph) {
  if (graph.result.kind != Node::Kind::Tuple ||
      array(specs).size() != graph.result.items.size())
    refuseAt(specs.loc, "expected a spec for each of the graph's outputs");
  std::deque<std::string> kinds;
  std::vector<SignatureEntry> entries;
  for (const Node &json : specs.items) {
    const Node &spec = variantOf(json);
    if (spec.key == "token") {
      graph.result.items.erase(graph.result.items.begin() +
                               std::ssize(entries));
      continue;
    }
    entries.push_back({.kind = kinds.emplace_back(StringRef(spec.key).upper()),
                       .target = targetOf(spec),
                       .loc = graph.loc});
    require(entries.back().isWrite() || spec.key == "user_output",
            "a result of the kind '{0}' is not supported; write the program "
            "with thunderc.save",
            spec.key);
  }
  restoreWrites(graph, entries);
}

Interface readInterface(const Node &signature, ArrayRef<Node> leaves,
                        const Node *namedTuples) {
  const Node &spec = get(signature, "in_spec");
  Node both = unflatten(spec, leaves, namedTuples);
  if (both.items.size() != 2 || both.items[0].kind != Node::Kind::Tuple ||
      both.items[1].kind != Node::Kind::Dict)
    refuseAt(spec.loc, "expected the structure of (args, kwargs)");
  Interface interface{.keywords = both.items[1]};
  const Node *names = optional(signature, "forward_arg_names");
  llvm::StringSet<> seen;
  for (auto [index, argument] : llvm::enumerate(both.items[0].items)) {
    argument.key = names && index < array(*names).size()
                       ? textOf(names->items[index])
                       : "args_" + std::to_string(index);
    // `def forward(self, args_0, *args)` gives one name twice.
    while (!seen.insert(argument.key).second)
      argument.key += "_";
    interface.arguments.items.push_back(argument);
  }
  return interface;
}

/// The archive has lost the names of the Dims, so a symbol is named for the
/// first input that gives it: `x_dim0`, or an int's own name.
void nameSymbols(Graph &graph) {
  llvm::StringSet<> taken;
  for (const Binding &parameter : graph.parameters)
    for (auto [dim, size] : llvm::enumerate(parameter.type.sizeTexts)) {
      auto isSymbol = [](StringRef text) {
        return text.consume_front("s") && !text.empty() &&
               llvm::all_of(text, llvm::isDigit);
      };
      std::string name = parameter.name;
      if (parameter.type.kind == Type::Kind::SymbolicTensor)
        name += "_dim" + std::to_string(dim);
      if (isSymbol(size) && !isSymbol(name) && taken.insert(size).second &&
          taken.insert(name).second)
        graph.dimensions.push_back({.size = size, .name = name});
    }
}

void readRanges(const Node &ranges, Graph &graph) {
  for (const Node &json : members(ranges)) {
    Range range;
    if (const Node *least = optional(json, "min_val"))
      range.min = integerOf(*least);
    if (const Node *most = optional(json, "max_val"))
      range.max = integerOf(*most);
    addRange(graph, json.key, range);
  }
}

/// A weight is bound by its values, so it starts its storage.
void checkNoOffsetIsRead(const Graph &graph, StringRef key) {
  forEachStatement(graph, [&](const Statement &statement) {
    const Node &call = statement.value;
    StringRef callee = call.name;
    size_t withOffset = callee.contains("as_strided_scatter") ? 5 : 4;
    if (callee.contains("storage_offset") ||
        (callee.contains("as_strided") && call.items.size() >= withOffset))
      refuseAt(
          call.loc,
          "this counts from the start of a storage, and '{0}' lies further "
          "into its own; clone that before the export",
          key);
  });
}

/// Checks that the tensors can be read. Tied ones become one value, so that it
/// is stored once, and a write shows under each name.
std::vector<Statement>
tieTensors(const Graph &graph, const std::map<std::string, Payload> &payloads) {
  std::map<Payload, const Binding *> firsts;
  std::vector<Statement> ties;
  bool mayReadOffsets = true;
  for (const Binding &parameter : graph.parameters) {
    if (parameter.stateKey.empty())
      continue;
    auto found = payloads.find(parameter.stateKey);
    require(found != payloads.end(),
            "this archive is damaged: it does not list '{0}'; save it again",
            parameter.stateKey);
    const Payload &payload = found->second;
    require(!payload.isPickle,
            "'{0}' is stored as a pickle, as a subclass of Tensor is, and is "
            "never unpickled; call run_decompositions({{}) on the program "
            "before saving it",
            parameter.stateKey);
    if (payload.offset != 0 && std::exchange(mayReadOffsets, false))
      checkNoOffsetIsRead(graph, parameter.stateKey);
    auto [first, isNew] = firsts.try_emplace(payload, &parameter);
    if (!isNew && !payload.path.empty())
      ties.push_back({.targets = {{parameter.name, parameter.loc}},
                      .value = nameOf(*first->second)});
  }
  return ties;
}

class ArchiveReader final : public Reader {
public:
  ArchiveReader(llvm::MemoryBufferRef file, mlir::MLIRContext &context,
                const ImportOptions &options)
      : bytes(file.getBuffer()), options(options),
        origins(context, file.getBufferIdentifier()) {}

  Program read() override {
    package.emplace(bytes);
    return package->reportingDamage(
        [&] { return readProgram(package->choose(options)); });
  }

  mlir::Location locate(SMLoc loc) const override {
    return origins.locate(loc);
  }

  /// An archive does not say what the default dtype was. The right one gives
  /// each value the dtype that is stated for it.
  void amend(Program &program, const Refusal &refusal) override {
    Graph &graph = program.computation;
    if (!firstRefusal) {
      firstRefusal = refusal;
      forEachStatement(graph, [&](const Statement &statement) {
        for (const Binding &target : statement.targets)
          if (DType dtype = realType(target.type.dtype);
              is(dtype, Floats) && dtype != DType::F32)
            untried.insert(dtype);
      });
      graph.body.emplace(graph.body.begin());
    }
    if (untried.empty())
      throw Refusal(*firstRefusal);
    Node dtype{.kind = Node::Kind::Name,
               .loc = graph.loc,
               .name =
                   ("torch." + info(untried.pop_back_val()).torchName).str()};
    graph.body.front().value = {.kind = Node::Kind::Call,
                                .loc = graph.loc,
                                .name = "torch.set_default_dtype",
                                .items = {dtype}};
  }

private:
  Program readProgram(StringRef name) {
    Node json = package->readJson("models/" + name + ".json");
    int64_t major = integerOf(get(get(json, "schema_version"), "major"));
    require(major == schemaMajor,
            "this archive has version {0} of PyTorch's schema, but only {1} is "
            "known; {2}",
            major, schemaMajor,
            major > schemaMajor ? "it needs a newer thunderc"
                                : "save it again with PyTorch 2.9 or newer");
    const Node &module = get(json, "graph_module"),
               &specs = get(module, "signature"),
               &calls = get(module, "module_call_graph");
    if (array(calls).empty())
      refuseAt(calls.loc, "expected the signature of the model");
    const Node &signature = get(calls.items.front(), "signature");

    Program program{.computation = readGraph(get(module, "graph"), origins)};
    Graph &graph = program.computation;
    std::vector<Node> inputs = readInputSpecs(get(specs, "input_specs"), graph);
    program.interface = readInterface(
        signature, inputs, optional(module, "treespec_namedtuple_fields"));
    readOutputSpecs(get(specs, "output_specs"), graph);
    graph.result = unflatten(get(signature, "out_spec"), graph.result.items);
    readRanges(get(json, "range_constraints"), graph);
    nameSymbols(graph);

    std::vector<Statement> body =
        tieTensors(graph, readPayloads(*package, name));
    if (const Node *guards = optional(json, "guards_code"))
      llvm::append_range(body, readGuards(*guards, *program.interface, inputs));
    llvm::move(graph.body, std::back_inserter(body));
    graph.body = std::move(body);
    return program;
  }

  StringRef bytes;
  const ImportOptions &options;
  Origins origins;
  std::optional<Package> package;
  std::optional<Refusal> firstRefusal;
  llvm::SmallSetVector<DType, 4> untried;
};

} // namespace
} // namespace thunderc::importer::archive

std::unique_ptr<thunderc::importer::syntax::Reader>
thunderc::importer::makeArchiveReader(llvm::MemoryBufferRef file,
                                      mlir::MLIRContext &context,
                                      const ImportOptions &options) {
  return std::make_unique<archive::ArchiveReader>(file, context, options);
}
