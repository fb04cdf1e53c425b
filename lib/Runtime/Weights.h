//===- Weights.h - Where a call finds its weights ---------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_WEIGHTS_H
#define THUNDERC_RUNTIME_WEIGHTS_H

#include "Call.h"
#include "thunderc/Runtime/WeightsHeader.h"

struct thunderc_weights {
  /// That of the library which opened them.
  const thunderc::runtime::WeightsHeader *owner;
  /// A header and its payload: a mapped file, or the library's own section.
  const char *image;
  /// The payload's copy on each GPU, made by the first call there.
  void *onGpu[thunderc::runtime::isCuda ? thunderc::runtime::mostGpus : 1];

  const char *data() const { return image + owner->payloadOffset; }
};

namespace thunderc::runtime {

/// Sets `call.weights`, if the program has any.
thunderc_status findWeights(Call &call, thunderc_weights *given);

thunderc_status openWeights(const char *path, thunderc_weights **weights,
                            thunderc_context *context);
void closeWeights(thunderc_weights *weights);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_WEIGHTS_H
