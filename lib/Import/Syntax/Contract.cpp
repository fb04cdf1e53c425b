//===- Contract.cpp - What an export prints below its graph ---------------===//

#include "Syntax/Contract.h"

#include "Refusal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Regex.h"

namespace thunderc::importer::syntax {
namespace {
using Entry = SignatureEntry;

[[noreturn]] void refuseDamaged(StringRef text, StringRef what) {
  refuseAt(SMLoc::getFromPointer(text.data()),
           "cannot read this {0}; was the text cut or wrapped? thunderc.save "
           "writes it whole",
           what);
}

std::vector<Entry> takeEntries(Lines &lines) {
  static const llvm::Regex form(
      "^([^ :]*): ([A-Z_]+)( target='(.*)')?( persistent=[A-Za-z]+)?$");
  std::vector<Entry> entries;
  for (SmallVector<StringRef> parts; !lines.empty(); lines.take())
    if (form.match(lines.front().text, &parts))
      entries.push_back({parts[1], parts[2], parts[4],
                         SMLoc::getFromPointer(parts[1].data())});
    else if (!lines.front().text.starts_with("#"))
      break;
  return entries;
}

void readSignature(Graph &graph, StringRef title, Lines &lines) {
  // Before PyTorch 2.8, it was all on this line.
  if (title.contains("_MUTATION"))
    refuseAt(SMLoc::getFromPointer(title.data()),
             "this program writes to its inputs, in the form of an older "
             "PyTorch; print it with a newer one, or use thunderc.save");
  std::vector<Entry> entries = takeEntries(lines), results;
  llvm::StringMap<StringRef> keys;
  for (const Entry &entry : entries)
    if (entry.isResult())
      results.push_back(entry);
    else
      keys[entry.name] = entry.target;
  for (Binding &parameter : graph.parameters)
    parameter.stateKey = keys.lookup(parameter.name);
  if (llvm::none_of(results, std::mem_fn(&Entry::isWrite)))
    return;
  if (results.size() != graph.result.items.size() ||
      graph.result.kind == Node::Kind::Call)
    refuseDamaged(title, "signature");
  restoreWrites(graph, results);
}

/// Calls `read` with each key of `{s0: ..., 2*s1: ...}`, and with the groups of
/// `form`, which matches what follows it.
void readDict(StringRef line, const llvm::Regex &form, StringRef what,
              function_ref<void(StringRef, ArrayRef<StringRef>)> read) {
  StringRef rest = line.split(':').second.ltrim();
  if (!rest.consume_front("{"))
    refuseDamaged(line, what);
  for (SmallVector<StringRef> parts; !rest.starts_with("}");) {
    auto [key, value] = rest.split(": ");
    if (!form.match(value.take_front(200), &parts))
      refuseDamaged(line, what);
    read(key, parts);
    rest = value.drop_front(parts.front().size()).ltrim(", ");
  }
}

void readRanges(Graph &graph, StringRef line) {
  static const llvm::Regex form(
      R"(^(VR\[|ValueRanges\(lower=)([^,]+), (upper=)?([^],)]+)[^])]*[])])");
  readDict(line, form, "range", [&](StringRef size, ArrayRef<StringRef> parts) {
    // An end that is infinite stays open.
    Range range;
    llvm::to_integer(parts[2], range.min, 10);
    llvm::to_integer(parts[4], range.max, 10);
    addRange(graph, size, range);
  });
}

void readNames(Graph &graph, StringRef line) {
  static const llvm::Regex form("^'([^']+)'");
  readDict(line, form, "name", [&](StringRef size, ArrayRef<StringRef> parts) {
    graph.dimensions.push_back({.size = size.str(), .name = parts[1].str()});
  });
}

} // namespace

void restoreWrites(Graph &graph, ArrayRef<SignatureEntry> results) {
  llvm::StringMap<Binding *> byKey, byName;
  for (Binding &parameter : graph.parameters)
    byKey[parameter.stateKey] = byName[parameter.name] = &parameter;
  byKey.erase("");
  // The value of each write, and where it is from then on.
  llvm::StringMap<StringRef> moved;
  std::vector<Node> returned = std::exchange(graph.result.items, {});
  for (auto [index, value] : llvm::enumerate(returned)) {
    if (index >= results.size() || !results[index].isWrite()) {
      if (value.kind == Node::Kind::Name && moved.contains(value.name))
        value.name = moved.lookup(value.name);
      graph.result.items.push_back(std::move(value));
      continue;
    }
    const Entry &entry = results[index];
    Binding *target = (entry.kind == "USER_INPUT_MUTATION" ? byName : byKey)
                          .lookup(entry.target);
    if (!target)
      refuseAt(entry.loc, "'{0}' is written, but is no parameter",
               entry.target);
    target->isUnaliased = true;
    moved[value.name] = target->name;
    Node written{
        .kind = Node::Kind::Name, .loc = entry.loc, .name = target->name};
    graph.body.push_back({.value = {.kind = Node::Kind::Call,
                                    .loc = entry.loc,
                                    .name = "aten.copy_.default",
                                    .items = {written, value}}});
  }
}

void addRange(Graph &graph, StringRef size, Range range) {
  // Export assumes that no size is 0 or 1, but its programs take them.
  if (range.min <= 2)
    range.min = Range::lowest;
  if (range != Range())
    graph.dimensions.push_back({.size = size.str(), .range = range});
}

void readContract(Graph &graph, Lines lines) {
  while (!lines.empty()) {
    StringRef text = lines.take().text;
    if (text.starts_with("Graph signature:"))
      readSignature(graph, text, lines);
    else if (text.starts_with("Range constraints:"))
      readRanges(graph, text);
    else if (text.starts_with("Dimension names:"))
      readNames(graph, text);
    else if (!text.starts_with("#"))
      return;
  }
}

} // namespace thunderc::importer::syntax
