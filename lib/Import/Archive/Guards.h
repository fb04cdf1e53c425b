//===- Guards.h - The conditions under which it was traced ------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_ARCHIVE_GUARDS_H
#define THUNDERC_IMPORT_ARCHIVE_GUARDS_H

#include "Syntax/Program.h"

namespace thunderc::importer::archive {

/// Turns each string of `guards_code`, such as `L['x'].size()[0] % 4 == 0`,
/// into a call of `thunderc.guard`. It is parsed, and never run. `flat` has the
/// leaves of the interface.
std::vector<syntax::Statement> readGuards(const syntax::Node &codes,
                                          const syntax::Interface &interface,
                                          ArrayRef<syntax::Node> flat);

} // namespace thunderc::importer::archive

#endif // THUNDERC_IMPORT_ARCHIVE_GUARDS_H
