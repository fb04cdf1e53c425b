//===- Sizes.td - Sizes that come from data ----------------*- tablegen -*-===//

include "Kernel/Base.td"

def Kernel_BindOp : Op<Kernel_Dialect, "bind"> {
  let summary = "`prims.bind`, on a buffer of one element";
  let arguments = (ins Buffer:$value, Exprs:$symbol);
  let assemblyFormat = "$value `to` $symbol attr-dict `:` type($value)";
}
