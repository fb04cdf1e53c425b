//===- Printable.h - Text that cannot drive a terminal ----------*- C++ -*-===//

#ifndef THUNDERC_LOADER_PRINTABLE_H
#define THUNDERC_LOADER_PRINTABLE_H

#include <string>
#include <string_view>

namespace thunderc {

/// Puts `?` for each byte that is not UTF-8, or is part of a control character
/// other than a tab, or of one that reorders the text around it.
std::string printable(std::string_view text);

} // namespace thunderc

#endif // THUNDERC_LOADER_PRINTABLE_H
