//===- Observer.cpp - Telling the context's observer of each kernel -------===//

#include "Device/Device.h"

#include <utility>

using namespace thunderc::runtime;

/// With -g, generated code calls this before and after each kernel. `texts`
/// holds the kernel's name, place and source, one after the other.
extern "C" void thunderc_rt_notify(Call *call, int32_t number, int32_t hasEnded,
                                   const char *texts, int64_t bytes,
                                   int64_t flops) {
  if (!call->isObserved())
    return;
  Device::wait(*call);
  const char *place = texts + strlen(texts) + 1;
  thunderc_kernel_event event = {.size = sizeof(thunderc_kernel_event),
                                 .number = number,
                                 .has_ended = hasEnded,
                                 .name = texts,
                                 .place = place,
                                 .source = place + strlen(place) + 1,
                                 .bytes = bytes,
                                 .flops = flops,
                                 .tasks = std::exchange(call->mostTasks, 1)};
  call->context->observe(call->context->observer, &event);
}
