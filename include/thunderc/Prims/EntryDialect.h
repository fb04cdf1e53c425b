//===- EntryDialect.h - Attributes of a library's functions -----*- C++ -*-===//
//
// Passes use the structs of Signature.h, Sizes.h and Entry.h instead.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_PRIMS_ENTRYDIALECT_H
#define THUNDERC_PRIMS_ENTRYDIALECT_H

#include "thunderc/Prims/Types.h"

#include "thunderc/Prims/EntryDialect.h.inc"
#include "thunderc/Prims/EntryEnum.h.inc"
#define GET_ATTRDEF_CLASSES
#include "thunderc/Prims/EntryAttrDef.h.inc"

namespace thunderc::entry {
/// The names under which a function has them.
constexpr llvm::StringLiteral signatureName = "entry.signature",
                              sizesName = "entry.sizes",
                              codeName = "entry.code",
                              mayAliasName = "entry.may_alias";
} // namespace thunderc::entry

#endif // THUNDERC_PRIMS_ENTRYDIALECT_H
