//===- Constants.h - Values that are compiled in ----------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_VALUES_CONSTANTS_H
#define THUNDERC_IMPORT_VALUES_CONSTANTS_H

#include "Values/Object.h"

namespace thunderc::importer {

/// Gives nothing unless `value` is None, a string, a known number or a slice.
std::optional<Tree> constantTree(const Object &value);

// As Python writes them, so that different values never look alike.
std::string quoted(StringRef text);
std::string describeConstant(const Tree::Constant &constant);
std::string describeConstant(const Tree &tree);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_CONSTANTS_H
