//===- Sizes.td - Sizes that come from data ----------------*- tablegen -*-===//

include "Prims/Base.td"

def Prims_BindOp : Op<Prims_Dialect, "bind"> {
  let summary = "Gives a symbol the value of a 0-d i64, clamped to its range";
  let description = [{
    Only later ops in this block, or within them, may name it. With no value it
    gets 64 random bits, which are new each time that the op runs.
  }];
  let arguments = (ins Optional<Tensor>:$value, Exprs:$symbol);
  let assemblyFormat = "($value^):(`random`)? `to` $symbol attr-dict (`:` type($value)^)?";
  let hasVerifier = 1;
}
