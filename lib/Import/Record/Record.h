//===- Record.h - A program, up to names and dead lines ---------*- C++ -*-===//
//
// What a library keeps for --verify. It has a line for each argument, and for
// each of the trace's own calls that ran and that a result, a write or a check
// depends on. An operand is told by how far back it was defined, so repeated
// layers give repeated text.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_RECORD_RECORD_H
#define THUNDERC_IMPORT_RECORD_RECORD_H

#include "Interpreter/Interpreter.h"

namespace thunderc::importer {

class Record {
public:
  Record(const syntax::Program &program, const Journal &journal,
         mlir::ModuleOp module, const Locator &locate);

  /// Changing this text takes a new version of the section that holds it.
  std::string text() const;
  /// `other` is the text that `library` holds. Reports the first difference.
  mlir::LogicalResult compare(StringRef other, StringRef library) const;

  struct Token {
    /// Each is the token's first character in the text.
    enum Kind : char {
      Operation = 'f',
      Operand = '%',
      Constant = '#',
      Type = ':',
      Argument = 'a',
      Relation = '<',
      Punctuation = ' ',
    };
    Kind kind;
    std::string text;
    llvm::SMLoc loc;
  };
  struct Line {
    std::vector<Token> tokens;
    /// What the trace calls the values that it defines.
    std::vector<std::string> names;
  };

private:
  const Locator &locate;
  std::vector<Line> lines;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_RECORD_RECORD_H
