//===- Invocation.h - The course of one call --------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CALLING_INVOCATION_H
#define THUNDERC_RUNTIME_CALLING_INVOCATION_H

#include "Calling/Sizes.h"
#include "Calling/Staging.h"

namespace thunderc::runtime {

class Invocation : public Frame {
public:
  using Frame::Frame;

  thunderc_status checkContext();
  /// Checks the arguments, and the number of results.
  thunderc_status bind(std::span<const thunderc_value> arguments);
  /// Follows a successful `bind`.
  thunderc_status run();

  Sizes sizes{*this};
  Staging staging{*this};

private:
  thunderc_status checkWorkspace();
  void runOnDevice();

  /// A longer list of slots is in `tables`.
  static constexpr size_t inlineSlots = 32;
  Binding inlineBindings[inlineSlots];
  void *inlinePointers[inlineSlots];
  Scratch tables{Scratch::Tables}, workspace{Scratch::Workspace};
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALLING_INVOCATION_H
