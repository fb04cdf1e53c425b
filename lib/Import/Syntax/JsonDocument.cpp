//===- JsonDocument.cpp - JSON with locations -----------------------------===//
//
// nlohmann::json keeps no locations, so its events build a tree of our own, and
// an iterator reveals how far it has read.
//
//===----------------------------------------------------------------------===//

#include "Refusal.h"
#include "Syntax/Json.h"

#include "llvm/ADT/StringSet.h"

#include <nlohmann/json.hpp>

namespace thunderc::importer::syntax {
namespace {

/// Copies of it report their progress to one place.
struct TellingIterator
    : llvm::iterator_facade_base<TellingIterator, std::input_iterator_tag, char,
                                 std::ptrdiff_t, const char *, const char &> {
  const char *position;
  const char **progress;

  const char &operator*() const { return *position; }
  bool operator==(const TellingIterator &other) const {
    return position == other.position;
  }
  TellingIterator &operator++() {
    *progress = ++position;
    return *this;
  }
};

/// Has the members that nlohmann::json::sax_parse calls.
class TreeBuilder {
public:
  explicit TreeBuilder(StringRef text)
      : progress(text.begin()), text(text), lastToken(text.begin()) {
    open.emplace_back();
  }

  // NOLINTBEGIN(readability-identifier-naming)
  bool null() { return literal({}); }
  bool boolean(bool value) { return literal(value); }
  bool string(const std::string &value) { return literal(value); }
  bool binary(const nlohmann::json::binary_t &) { return false; }
  bool number_integer(int64_t value) { return literal(value); }
  bool number_unsigned(uint64_t value) {
    return value > INT64_MAX ? tooLarge() : literal(int64_t(value));
  }
  bool number_float(double value, const std::string &spelling) {
    return spelling.find_first_of(".eE") == std::string::npos ? tooLarge()
                                                              : literal(value);
  }
  bool start_object(size_t) { return start(Node::Kind::Dict); }
  bool start_array(size_t) { return start(Node::Kind::List); }
  bool end_object() { return end(); }
  bool end_array() { return end(); }
  bool key(const std::string &name) {
    SMLoc loc = nextToken();
    if (!open.back().keys.insert(name).second)
      refuseAt(loc, "the key '{0}' is repeated", name);
    pendingKey = name;
    return true;
  }
  bool parse_error(size_t position, const std::string &,
                   const nlohmann::json::exception &error) {
    // The library's message starts with its own idea of the place.
    StringRef message = error.what();
    message = message.contains(" - ") ? message.split(" - ").second
                                      : message.split("] ").second;
    refuseAt(SMLoc::getFromPointer(text.substr(position - 1).data()),
             "invalid JSON: {0}{1}", message.split("; last read").first,
             position > text.size() ? "; was the trace cut short?" : "");
  }
  // NOLINTEND(readability-identifier-naming)

  Node takeDocument() { return std::move(open.front().node.items.front()); }

  const char *progress;

private:
  /// Where the token that was just read starts.
  SMLoc nextToken() {
    StringRef read(lastToken, progress - lastToken);
    lastToken = progress;
    return SMLoc::getFromPointer(read.ltrim(" \t\r\n,:").data());
  }

  Node make(Node::Kind kind) {
    return {
        .kind = kind, .loc = nextToken(), .key = std::exchange(pendingKey, {})};
  }

  bool literal(Node::Literal value) {
    open.back().node.items.emplace_back(make(Node::Kind::Literal)).literal =
        std::move(value);
    return true;
  }

  bool tooLarge() {
    refuseAt(nextToken(), "this integer does not fit in 64 bits");
  }

  bool start(Node::Kind kind) {
    open.push_back({.node = make(kind)});
    if (open.size() > 4 * maxNesting)
      refuseAt(open.back().node.loc, "this JSON is nested more than {0} deep",
               4 * maxNesting);
    return true;
  }

  bool end() {
    nextToken();
    Node finished = open.pop_back_val().node;
    open.back().node.items.push_back(std::move(finished));
    return true;
  }

  struct Open {
    Node node;
    llvm::StringSet<> keys;
  };

  StringRef text;
  const char *lastToken;
  SmallVector<Open, 0> open;
  std::string pendingKey;
};

} // namespace

Node parseJsonDocument(StringRef text) {
  TreeBuilder builder(text);
  nlohmann::json::sax_parse(
      TellingIterator{{}, text.begin(), &builder.progress},
      TellingIterator{{}, text.end(), &builder.progress}, &builder);
  return builder.takeDocument();
}

} // namespace thunderc::importer::syntax
