//===- Observer.cpp - Telling the caller of each kernel -------------------===//

#include "Call.h"
#include "Cuda/Session.h"

using namespace thunderc::runtime;

void Call::notify(const thunderc_kernel_event &event) {
  if (!isObserved())
    return;
  if (isCuda)
    session->wait();
  context->observe(context->observer, &event);
}

/// Only code that was compiled with -g calls this. `texts` holds three strings.
extern "C" void thunderc_rt_notify(Call *call, int32_t number, int32_t hasEnded,
                                   const char *texts, int64_t bytes,
                                   int64_t flops) {
  const char *place = texts + strlen(texts) + 1;
  call->notify({.size = sizeof(thunderc_kernel_event),
                .number = number,
                .has_ended = hasEnded,
                .name = texts,
                .place = place,
                .source = place + strlen(place) + 1,
                .bytes = bytes,
                .flops = flops});
}
