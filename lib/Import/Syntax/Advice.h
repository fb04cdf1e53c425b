//===- Advice.h - How to print a trace --------------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_ADVICE_H
#define THUNDERC_IMPORT_SYNTAX_ADVICE_H

#include "llvm/ADT/StringRef.h"

namespace thunderc::importer::syntax {

// For the end of a refusal, when the text lacks something.

constexpr llvm::StringLiteral fxAdvice =
    "write torch.export.export(...).graph_module.print_readable("
    "print_output=False, include_stride=True) straight to a file";
constexpr llvm::StringLiteral thunderAdvice =
    "write str(thunder.last_traces(f)[0]) straight to a file";

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_ADVICE_H
