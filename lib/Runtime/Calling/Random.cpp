//===- Random.cpp - The keys of a call's random numbers -------------------===//

#include "Device/Device.h"

#include "thunderc/Runtime/SplitMix.h"

#include <cerrno>
#include <sys/syscall.h>
#include <unistd.h>

using namespace thunderc::runtime;

/// A new key, from which generated code derives any number of random values.
extern "C" uint64_t thunderc_rt_draw(Call *call) {
  if (Device::isCapturing(*call))
    call->fail(THUNDERC_DEVICE_ERROR,
               "this call cannot be captured in a CUDA graph: each replay "
               "would draw the same random numbers");
  thunderc_generator *generator = call->given(&thunderc_context::generator);
  if (!generator) {
    generator = &call->generator;
    // From the system, so that no fork and no other library repeats it.
    if (generator->offset == 0 && syscall(SYS_getrandom, &generator->seed,
                                          sizeof(generator->seed), 0) < 0)
      call->fail(THUNDERC_UNSUPPORTED_MACHINE,
                 "cannot get a seed: %s; pass a generator", strerror(errno));
  }
  return nextKey(*generator);
}
