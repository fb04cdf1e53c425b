//===- Staging.h - Copies of tensors that do not fit the code ---*- C++ -*-===//
//
// Generated code knows one layout for each tensor, and assumes that what it
// writes overlaps nothing else. Any other tensor is *staged*: the code works on
// a copy. On a GPU, that includes numbers and the host's tensors.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_CALLING_STAGING_H
#define THUNDERC_RUNTIME_CALLING_STAGING_H

#include "Calling/Frame.h"

namespace thunderc::runtime {

class Staging {
public:
  explicit Staging(Frame &frame) : frame(frame) {}

  /// Sets the frame's pointers, and copies the staged arguments in.
  thunderc_status placeSlots();
  /// Makes a write to the argument in `slot` visible through all the others.
  void sync(size_t slot);
  /// Copies the written arguments out. With `anyShared`, it then refreshes
  /// those that overlap them, from which results may be copied.
  void writeBackArguments(bool anyShared);
  void deliverResults();

private:
  bool needsMemory(size_t slot) const;
  thunderc_status stageArgument(size_t slot);
  void flipSigns(size_t slot);
  void copyIn(size_t slot);
  void copyOut(size_t slot);
  thunderc_tensor staged(size_t slot) const {
    return frame.at(slot, memory + frame.bindings[slot].stagingOffset);
  }

  Frame &frame;
  Scratch scratch{Scratch::Staging};
  char *memory = nullptr;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALLING_STAGING_H
