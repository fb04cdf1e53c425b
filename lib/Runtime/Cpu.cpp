//===- Cpu.cpp - Whether this CPU can run the program ---------------------===//

#include "Call.h"
#include "thunderc/Runtime/Text.h"

#include <atomic>

using namespace thunderc;
using namespace thunderc::runtime;

#ifdef __aarch64__
/// Its code uses only what every such CPU has.
static Text missingFeatures() { return {}; }
#else
#include <cpuid.h>

/// Which registers the system saves: a CPU's features are no use without that.
static uint32_t savedState() {
  uint32_t eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE))
    return 0;
  asm volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
  return eax;
}

static Text missingFeatures() {
  uint32_t state = savedState();
  Text missing;
  // In a virtual machine each question takes microseconds, and features come
  // grouped by leaf.
  const CpuFeature *asked = nullptr;
  std::array<uint32_t, 4> answer{};
  for (const CpuFeature &feature :
       std::span(program.cpuFeatures, program.numCpuFeatures)) {
    if (!asked || asked->leaf != feature.leaf ||
        asked->subleaf != feature.subleaf) {
      asked = &feature;
      answer = {};
      __get_cpuid_count(feature.leaf, feature.subleaf, &answer[CpuFeature::Eax],
                        &answer[CpuFeature::Ebx], &answer[CpuFeature::Ecx],
                        &answer[CpuFeature::Edx]);
    }
    if (!(answer[feature.reg] >> feature.bit & 1) ||
        feature.savedState & ~state)
      missing.append("%s%s", missing.empty() ? "" : ", ", feature.name);
  }
  return missing;
}
#endif

/// The oldest stays if none suits, so that the message asks for the least.
[[gnu::constructor]] static void chooseProgram() {
  while (program.older && !missingFeatures().empty())
    THUNDERC_PROGRAM = *program.older;
}

[[gnu::cold, gnu::noinline]] static thunderc_status askCpu(Call &call) {
  Text missing = missingFeatures();
  if (missing.empty())
    return THUNDERC_OK;
  return call.fail(
      THUNDERC_UNSUPPORTED_MACHINE,
      "this CPU lacks %s; compile the trace again here, or with an "
      "older --cpu",
      missing.get());
}

thunderc_status runtime::checkCpu(Call &call) {
  static std::atomic<bool> suits;
  if (suits.load(std::memory_order_relaxed))
    return THUNDERC_OK;
  thunderc_status status = askCpu(call);
  suits.store(status == THUNDERC_OK, std::memory_order_relaxed);
  return status;
}
