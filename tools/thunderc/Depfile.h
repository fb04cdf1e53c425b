//===- Depfile.h - Dependencies for Ninja and Make --------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_DEPFILE_H
#define THUNDERC_TOOL_DEPFILE_H

#include "Invocation.h"

namespace thunderc::tool {

/// One rule, for the outputs of all tasks. Throws a Failure if the format has
/// no way to write some path.
std::string makeDepfile(const Invocation &invocation);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_DEPFILE_H
