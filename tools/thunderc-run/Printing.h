//===- Printing.h - Signatures and values as text ---------------*- C++ -*-===//

#ifndef THUNDERC_RUN_PRINTING_H
#define THUNDERC_RUN_PRINTING_H

#include "thunderc/Loader/Loader.h"
#include "thunderc/thunderc.h"

#include <string>

namespace thunderc::run {

std::string describeLibrary(const LoadedLibrary &library);

/// The type and the value of a number or a tensor. Of a long dimension it shows
/// only the ends.
std::string describeValue(const thunderc_value &value);

} // namespace thunderc::run

#endif // THUNDERC_RUN_PRINTING_H
