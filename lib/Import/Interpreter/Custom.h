//===- Custom.h - Operators that the user supplies --------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_INTERPRETER_CUSTOM_H
#define THUNDERC_IMPORT_INTERPRETER_CUSTOM_H

#include "Values/Object.h"

#include "thunderc/Import/Import.h"

namespace thunderc::importer {

struct Declaration {
  /// As in "mylib::scale".
  std::string name;
  /// From its opening parenthesis on. It may be empty.
  StringRef schema;
};

/// A call's callee, or the operator that `auto_functionalized` stands for.
StringRef operatorOf(const syntax::Node &call);
std::optional<Declaration> findDeclaration(StringRef callee,
                                           const ImportOptions &options);
/// What to add to the refusal of an unknown callee.
std::string howToDeclare(StringRef callee);

/// The results have the types that the graph gives them.
Object callCustom(const Declaration &declared, const syntax::Graph &graph,
                  const syntax::Statement &statement,
                  const Arguments &arguments);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_CUSTOM_H
