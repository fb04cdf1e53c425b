//===- CpuFeatures.cpp - Whether this CPU can run a library ---------------===//

#include "Library/CpuFeatures.h"

#include <array>
#include <span>

using namespace thunderc;
using namespace thunderc::runtime;

#ifdef __aarch64__
#include <sys/auxv.h>

Text runtime::missingFeatures(const Library &library) {
  Text missing;
  for (const CpuFeature &feature :
       std::span(library.cpuFeatures, library.numCpuFeatures))
    if (!(getauxval(feature.leaf == 2 ? AT_HWCAP2 : AT_HWCAP) >> feature.bit &
          1))
      missing.append("%s%s", missing.empty() ? "" : ", ", feature.name);
  return missing;
}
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

Text runtime::missingFeatures(const Library &library) {
  uint32_t state = savedState();
  Text missing;
  // In a virtual machine each question takes microseconds, and features come
  // grouped by leaf.
  const CpuFeature *asked = nullptr;
  std::array<uint32_t, 4> answer{};
  for (const CpuFeature &feature :
       std::span(library.cpuFeatures, library.numCpuFeatures)) {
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
