//===- CpuFeatures.cpp - What a library asks of the CPU -------------------===//

#include "Descriptor/CpuFeatures.h"

using thunderc::runtime::CpuFeature;

llvm::ArrayRef<CpuFeature> thunderc::checkedFeatures() {
  using enum CpuFeature::Register;
  constexpr uint32_t ymm = 0x6, zmm = 0xe6, apx = 1 << 19,
                     extended = 0x80000001;
  static constexpr CpuFeature features[] = {
      {"sse3", 1, 0, Ecx, 0, 0},
      {"pclmul", 1, 0, Ecx, 1, 0},
      {"ssse3", 1, 0, Ecx, 9, 0},
      {"fma", 1, 0, Ecx, 12, ymm},
      {"cx16", 1, 0, Ecx, 13, 0},
      {"sse4.1", 1, 0, Ecx, 19, 0},
      {"sse4.2", 1, 0, Ecx, 20, 0},
      {"movbe", 1, 0, Ecx, 22, 0},
      {"popcnt", 1, 0, Ecx, 23, 0},
      {"avx", 1, 0, Ecx, 28, ymm},
      {"f16c", 1, 0, Ecx, 29, ymm},
      {"bmi", 7, 0, Ebx, 3, 0},
      {"avx2", 7, 0, Ebx, 5, ymm},
      {"bmi2", 7, 0, Ebx, 8, 0},
      {"avx512f", 7, 0, Ebx, 16, zmm},
      {"avx512dq", 7, 0, Ebx, 17, zmm},
      {"avx512ifma", 7, 0, Ebx, 21, zmm},
      {"avx512cd", 7, 0, Ebx, 28, zmm},
      {"avx512bw", 7, 0, Ebx, 30, zmm},
      {"avx512vl", 7, 0, Ebx, 31, zmm},
      {"avx512vbmi", 7, 0, Ecx, 1, zmm},
      {"avx512vbmi2", 7, 0, Ecx, 6, zmm},
      {"gfni", 7, 0, Ecx, 8, 0},
      {"vpclmulqdq", 7, 0, Ecx, 10, ymm},
      {"avx512vnni", 7, 0, Ecx, 11, zmm},
      {"avx512bitalg", 7, 0, Ecx, 12, zmm},
      {"avx512vpopcntdq", 7, 0, Ecx, 14, zmm},
      {"avx512fp16", 7, 0, Edx, 23, zmm},
      {"avxvnni", 7, 1, Eax, 4, ymm},
      {"avx512bf16", 7, 1, Eax, 5, zmm},
      {"avxifma", 7, 1, Eax, 23, ymm},
      {"avxvnniint8", 7, 1, Edx, 4, ymm},
      {"avxneconvert", 7, 1, Edx, 5, ymm},
      {"avxvnniint16", 7, 1, Edx, 10, ymm},
      {"avx10.1", 7, 1, Edx, 19, zmm},
      {"egpr", 7, 1, Edx, 21, apx},
      {"sahf", extended, 0, Ecx, 0, 0},
      {"lzcnt", extended, 0, Ecx, 5, 0},
      {"sse4a", extended, 0, Ecx, 6, 0},
      {"xop", extended, 0, Ecx, 11, ymm},
      {"fma4", extended, 0, Ecx, 16, ymm},
      {"tbm", extended, 0, Ecx, 21, 0},
      // On Arm, a bit of AT_HWCAP, or with leaf 2, of AT_HWCAP2.
      {"dotprod", 0, 0, Eax, 20, 0},
      {"i8mm", 2, 0, Eax, 13, 0},
  };
  return features;
}
