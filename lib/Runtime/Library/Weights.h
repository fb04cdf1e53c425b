//===- Weights.h - Where a call finds its weights ---------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_LIBRARY_WEIGHTS_H
#define THUNDERC_RUNTIME_LIBRARY_WEIGHTS_H

#include "Device/Device.h"

struct thunderc_weights {
  /// The header in the library that opened them.
  const thunderc::runtime::WeightsHeader *owner;
  /// A header and its payload: a mapped file, or the library's own section.
  const char *image;
  /// The payload's copy on each GPU, made by the first call there.
  void *copies[thunderc::runtime::Device::maxCount];

  const char *data() const { return image + owner->payloadOffset; }
};

namespace thunderc::runtime {

/// Sets `call.weights`, if the program has any.
thunderc_status findWeights(Call &call);
/// At load: opens the weights for calls whose context names none.
void openOwnWeights(const Library &library);
void closeOwnWeights();

thunderc_status openWeights(Call &call, const char *path,
                            thunderc_weights **weights);
void closeWeights(thunderc_weights *weights);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_LIBRARY_WEIGHTS_H
