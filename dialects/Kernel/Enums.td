//===- Enums.td - Enumerations of the kernel dialect -------*- tablegen -*-===//

#ifndef THUNDERC_KERNEL_ENUMS_TD
#define THUNDERC_KERNEL_ENUMS_TD

include "mlir/IR/EnumAttr.td"

// lib/Kernel/Schedules decides their numbers, and lib/CodeGen writes the loops.
def ScheduleKind : I32EnumAttr<"ScheduleKind", "a shape of loops", [
  I32EnumAttrCase<"Pointwise", 0, "pointwise">,
  I32EnumAttrCase<"Transpose", 1, "transpose">,
  I32EnumAttrCase<"Row", 2, "row">,
  I32EnumAttrCase<"Column", 3, "column">,
  I32EnumAttrCase<"RowColumn", 4, "row_column">,
  I32EnumAttrCase<"Contraction", 5, "contraction">,
  I32EnumAttrCase<"TensorCore", 6, "tensor_core">,
  I32EnumAttrCase<"Scan", 7, "scan">,
  I32EnumAttrCase<"Scatter", 8, "scatter">
]> {
  let cppNamespace = "::thunderc::kernel";
  let genSpecializedAttr = 0;
}

#endif // THUNDERC_KERNEL_ENUMS_TD
