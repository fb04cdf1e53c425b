//===- Conflicts.h - Options that make no sense together --------*- C++ -*-===//

#ifndef THUNDERC_TOOL_CONFLICTS_H
#define THUNDERC_TOOL_CONFLICTS_H

#include "Invocation.h"

namespace thunderc::tool {

/// Throws a Failure for wrong usage. So do the others.
void forbid(bool isWrong, const llvm::Twine &message);

/// Looks at the flags, the options and the CPUs, but at no file.
void checkCombination(const Invocation &invocation);

/// No output may replace an input, or another output.
void checkNothingIsLost(const Invocation &invocation);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_CONFLICTS_H
