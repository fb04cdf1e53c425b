//===- Enums.td - Enumerations of the kernel dialect -------*- tablegen -*-===//

#ifndef THUNDERC_KERNEL_ENUMS_TD
#define THUNDERC_KERNEL_ENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::thunderc::kernel", genSpecializedAttr = 0 in {
// avx2 includes FMA and F16C, and avx512 is F, BW, DQ and VL.
def Isa : I32EnumAttr<"Isa", "a CPU's vector instructions", [
  I32EnumAttrCase<"Sse42", 0, "sse42">,
  I32EnumAttrCase<"Avx2", 1, "avx2">,
  I32EnumAttrCase<"Avx512", 2, "avx512">,
  I32EnumAttrCase<"Neon", 3, "neon">
]>;

def CacheLevel : I32EnumAttr<"CacheLevel", "a level of cache", [
  I32EnumAttrCase<"None", 0, "none">,
  I32EnumAttrCase<"L1", 1, "l1">,
  I32EnumAttrCase<"L2", 2, "l2">
]>;
}

#endif // THUNDERC_KERNEL_ENUMS_TD
