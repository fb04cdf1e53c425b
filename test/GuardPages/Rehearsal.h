//===- Rehearsal.h - A call on guarded copies -------------------*- C++ -*-===//

#ifndef THUNDERC_GUARDPAGES_REHEARSAL_H
#define THUNDERC_GUARDPAGES_REHEARSAL_H

#include "thunderc/thunderc.h"

#include <optional>
#include <span>
#include <string>

namespace thunderc::guard {

/// Runs a CPU library on copies of the arguments, with every tensor and the
/// workspace first against an upper guard and then against a lower one.
/// Returns what went wrong, or "". Returns nothing if the call is refused.
///
/// The two runs find other bytes in the results and the workspace, and must
/// give the same bits and leave the same state, so this also shows reads of
/// what was never written.
std::optional<std::string> rehearse(const thunderc_library &library,
                                    std::span<const thunderc_value> arguments,
                                    const thunderc_context &context);

} // namespace thunderc::guard

#endif // THUNDERC_GUARDPAGES_REHEARSAL_H
