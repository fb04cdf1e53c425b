//===- Processor.h - What differs between architectures ---------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_THREADS_PROCESSOR_H
#define THUNDERC_RUNTIME_THREADS_PROCESSOR_H

#include <cstdint>

#ifndef __aarch64__
#include <x86intrin.h>
#endif

namespace thunderc::runtime::processor {

// `floatModes` are the rounding and denormal modes. `cycles` is a clock that
// runs at about the processor's rate.

#ifdef __aarch64__
inline uint32_t floatModes() { return __builtin_arm_rsr64("fpcr"); }
inline void setFloatModes(uint32_t modes) {
  __builtin_arm_wsr64("fpcr", modes);
}
inline void pause() { __builtin_arm_isb(0xf); }
inline uint64_t cycles() {
  return __builtin_arm_rsr64("cntvct_el0") *
         (2'000'000'000 / __builtin_arm_rsr64("cntfrq_el0"));
}
#else
inline uint32_t floatModes() { return _mm_getcsr(); }
inline void setFloatModes(uint32_t modes) { _mm_setcsr(modes); }
inline void pause() { _mm_pause(); }
inline uint64_t cycles() { return __rdtsc(); }
#endif

} // namespace thunderc::runtime::processor

#endif // THUNDERC_RUNTIME_THREADS_PROCESSOR_H
