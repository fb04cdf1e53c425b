//===- JsonDocument.h - Looking into parsed JSON ----------------*- C++ -*-===//
//
// Each of these refuses a value that is not of the kind that it expects.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_SYNTAX_JSONDOCUMENT_H
#define THUNDERC_IMPORT_SYNTAX_JSONDOCUMENT_H

#include "Refusal.h"
#include "Syntax/Json.h"

namespace thunderc::importer::syntax {

template <typename T>
const T *literalIf(const Node &json) {
  return std::get_if<T>(&json.literal);
}

template <typename T>
const T &literal(const Node &json, StringRef description) {
  if (const T *value = literalIf<T>(json))
    return *value;
  refuseAt(json.loc, "expected {0}", description);
}

inline ArrayRef<Node> array(const Node &json) {
  if (json.kind != Node::Kind::List)
    refuseAt(json.loc, "expected an array");
  return json.items;
}

inline ArrayRef<Node> members(const Node &json) {
  if (json.kind != Node::Kind::Dict)
    refuseAt(json.loc, "expected an object");
  return json.items;
}

inline const Node *find(const Node &json, StringRef key) {
  for (const Node &member : members(json))
    if (member.key == key)
      return &member;
  return nullptr;
}

inline const Node &get(const Node &json, StringRef key) {
  if (const Node *member = find(json, key))
    return *member;
  refuseAt(json.loc, "this object lacks the key '{0}'", key);
}

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_JSONDOCUMENT_H
