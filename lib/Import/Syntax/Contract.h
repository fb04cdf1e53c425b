//===- Contract.h - What an export prints below its graph -------*- C++ -*-===//
//
//   Graph signature:
//       b_mean: BUFFER target='norm.mean' persistent=True
//       x: USER_INPUT
//       add: BUFFER_MUTATION target='norm.mean'
//       mul: USER_OUTPUT
//   Range constraints: {s77: VR[2, 64]}
//   Dimension names: {s77: 'batch'}
//
// The last line is only in what thunderc.save writes.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_SYNTAX_CONTRACT_H
#define THUNDERC_IMPORT_SYNTAX_CONTRACT_H

#include "Syntax/Lines.h"
#include "Syntax/Syntax.h"

namespace thunderc::importer::syntax {

/// One line of the signature.
struct SignatureEntry {
  StringRef name, kind, target;
  SMLoc loc;

  bool isWrite() const { return kind.ends_with("_MUTATION"); }
  bool isResult() const {
    return isWrite() || kind.ends_with("_OUTPUT") ||
           kind.starts_with("GRADIENT_");
  }
};

/// A decomposed program returns the new value of whatever it wrote to. This
/// turns those results into writes.
void restoreWrites(Graph &graph, ArrayRef<SignatureEntry> results);
/// Adds as much of an export's range as `program.module()` checks.
void addRange(Graph &graph, StringRef size, Range range);

/// Gives the graph its keys, ranges and names, and turns the results that stand
/// for writes into writes. `lines` follow the graph, and need not have any.
void readContract(Graph &graph, Lines lines);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_CONTRACT_H
