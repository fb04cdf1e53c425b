//===- Paste.cpp - Choosing among the traces in a file --------------------===//

#include "Paste/Paste.h"

#include "Paste/Find.h"
#include "Syntax/Advice.h"
#include "Syntax/Json.h"
#include "Syntax/Python.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::paste {
using namespace syntax;

/// Says what a text with no trace seems to be instead.
[[noreturn]] static void refuseText(StringRef text) {
  auto at = [&](size_t offset) {
    return SMLoc::getFromPointer(text.data() + offset);
  };
  if (size_t sign = text.rfind("def forward(self"); sign != text.npos)
    refuseAt(at(sign), "'forward' gives no types for its parameters; {0}",
             fxAdvice);
  constexpr llvm::StringLiteral
      nodes = "this is a list of a graph's nodes, which has no types;",
      headless = "this line has no 'def' above it; was the trace's start cut "
                 "off? If so,";
  static constexpr struct {
    llvm::StringLiteral sign, cause, advice;
  } signs[] = {{"placeholder[target=", nodes, fxAdvice},
               {"placeholder  ", nodes, fxAdvice},
               {" = torch.ops.", headless, fxAdvice},
               {" = ltorch.", headless, thunderAdvice},
               {" = prims.", headless, thunderAdvice}};
  for (auto [sign, cause, advice] : signs)
    if (size_t offset = text.find(sign); offset != text.npos)
      refuseAt(at(offset), "{0} {1}", cause, advice);
  refuse("found no trace: expected Thunder's 'def', FX's 'class' or a JSON "
         "object, in UTF-8, or in UTF-16 with a byte-order mark");
}

/// Where in the file a place in the text that was searched came from.
static SMLoc inFile(const Found &trace, SMLoc loc) {
  return trace.excerpt.source ? trace.excerpt.source->originOf(loc) : loc;
}

static SMLoc startOf(const Found &trace) {
  return inFile(trace, SMLoc::getFromPointer(trace.span.data()));
}

/// Whether they are a prologue, its computation and perhaps its epilogue.
static bool belongTogether(ArrayRef<Found> found) {
  auto count = [&](StringRef name) {
    return llvm::count_if(found,
                          [&](const Found &each) { return each.name == name; });
  };
  return count("prologue") == 1 && count("computation") == 1 &&
         count("epilogue") <= 1 && count("epilogue") + 2 == std::ssize(found);
}

static ArrayRef<Found> choose(ArrayRef<Found> found, unsigned choice,
                              const llvm::SourceMgr &sources) {
  if (choice == 0 ? belongTogether(found)
                  : choice <= found.size() && belongTogether(found) &&
                        found[choice - 1].name == "prologue")
    return found;
  if (choice > found.size() || (choice == 0 && found.size() > 1)) {
    SmallVector<std::string> list;
    for (auto [index, trace] : llvm::enumerate(found))
      list.push_back(llvm::formatv("{0} is '{1}' at line {2}", index + 1,
                                   trace.name,
                                   sources.FindLineNumber(startOf(trace))));
    refuseAt(startOf(found.back()),
             "choose one of the file's programs with --program: {0}",
             llvm::join(list, ", "));
  }
  found = found.drop_front(std::max(choice, 1U) - 1);
  if (found.front().name != "prologue")
    return found.take_front();
  found = found.take_front(belongTogether(found.take_front(3)) ? 3 : 2);
  if (!belongTogether(found))
    refuseAt(startOf(found.front()),
             "a prologue needs its computation, printed "
             "after it in the same file");
  return found;
}

namespace {

/// Makes the locations in a tree point into the file, and not the excerpt.
struct Relocate {
  const Excerpt &excerpt;

  void all(auto &...parts) const { ((*this)(parts), ...); }
  void operator()(SMLoc &loc) const { loc = excerpt.originOf(loc); }
  void operator()(Node &node) const { all(node.loc, node.items); }
  void operator()(Binding &name) const { all(name.loc, name.type.loc); }
  void operator()(Statement &line) const {
    all(line.targets, line.value, line.decomposition);
  }
  void operator()(Graph &graph) const {
    all(graph.loc, graph.parameters, graph.body, graph.result, graph.nested);
  }
  void operator()(std::optional<Graph> &graph) const {
    if (graph)
      all(*graph);
  }
  template <typename T>
  void operator()(std::vector<T> &items) const {
    llvm::for_each(items, *this);
  }
};

} // namespace

static Program parse(const Found &trace) {
  if (trace.damage)
    throw Refusal{trace.damage->message, inFile(trace, trace.damage->loc)};
  Relocate relocate{trace.excerpt};
  try {
    StringRef text = trace.excerpt.text();
    Program program = trace.isJson()
                          ? parseJson(text)
                          : Program{.computation = parseDefinition(text)};
    relocate.all(program.computation, program.prologue, program.epilogue);
    if (program.interface)
      relocate.all(program.interface->arguments, program.interface->keywords);
    return program;
  } catch (Refusal &refusal) {
    relocate(refusal.loc);
    throw;
  }
}

Chosen readProgram(const llvm::SourceMgr &sources, unsigned choice) {
  StringRef text =
      sources.getMemoryBuffer(sources.getMainFileID())->getBuffer();
  std::vector<Found> found = findTraces(text);
  // The parser says what such an object lacks.
  if (found.empty() && text.ltrim().starts_with("{"))
    return {parseJson(text), /*isJson=*/true};
  if (found.empty())
    refuseText(text);
  ArrayRef<Found> chosen = choose(found, choice, sources);
  if (chosen.size() == 1)
    return {parse(chosen.front()), chosen.front().isJson()};
  Program program;
  for (const Found &part : chosen)
    (part.name == "prologue"   ? program.prologue.emplace()
     : part.name == "epilogue" ? program.epilogue.emplace()
                               : program.computation) = parse(part).computation;
  return {std::move(program)};
}

} // namespace thunderc::importer::paste
