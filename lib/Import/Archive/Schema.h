//===- Schema.h - The small records of PyTorch's schema ---------*- C++ -*-===//
//
// PyTorch states the schema in torch/_export/serde/schema.py.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_ARCHIVE_SCHEMA_H
#define THUNDERC_IMPORT_ARCHIVE_SCHEMA_H

#include "Syntax/JsonDocument.h"

namespace thunderc::importer::archive {
using syntax::Node;

/// A union is an object with one key. This gives that member.
const Node &variantOf(const Node &json);
/// Null if the field is absent or null.
const Node *optional(const Node &json, StringRef key);
/// A string, which has no null character.
const std::string &textOf(const Node &json);
int64_t integerOf(const Node &json);
bool flagOf(const Node &json);

/// Parses the JSON or the Python that a string holds. All that it gives, and
/// any refusal, is at the string's place.
Node parseInside(const Node &string, Node (*parse)(StringRef));

// The members of enumerations, as `torch` names them.
std::string dtypeName(const Node &json);
std::string memoryFormatName(const Node &json);
std::string layoutName(const Node &json);

/// A `SymInt`, as FX prints it: `2*s0 + 1`.
std::string sizeText(const Node &json);
/// A `TensorMeta`. What thunderc has no tensors of is refused at `loc`.
syntax::Type tensorType(const Node &json, llvm::SMLoc loc);

} // namespace thunderc::importer::archive

#endif // THUNDERC_IMPORT_ARCHIVE_SCHEMA_H
