//===- Reader.h - What every kind of input offers ---------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_READER_H
#define THUNDERC_IMPORT_SYNTAX_READER_H

#include "Refusal.h"
#include "Syntax/Program.h"

#include "mlir/IR/Location.h"

namespace thunderc::importer::syntax {

class Reader {
public:
  virtual ~Reader() = default;

  /// Throws a Refusal. The program's places mean something only to `locate`.
  virtual Program read() = 0;
  /// Takes any place, an invalid one too.
  virtual mlir::Location locate(SMLoc loc) const = 0;
  /// After a refusal, changes what the input left open, so that the program can
  /// be tried again. It throws a Refusal when there is nothing left to try.
  virtual void amend(Program &program, const Refusal &refusal) = 0;
};

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_READER_H
