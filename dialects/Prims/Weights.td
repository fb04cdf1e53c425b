//===- Weights.td - Parameters that are constants ----------*- tablegen -*-===//

include "Prims/Base.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Prims_WeightOp : Op<Prims_Dialect, "weight", [Pure]> {
  let summary = "A parameter whose values come from a weights file";
  let description = [{
    The values are never in the IR. `declared` is the parameter's type in the
    trace, with the strides that eager sees. `range` has the smallest and the largest
    value of integers, if those are known.
  }];
  let arguments = (ins StrAttr:$name, TypeAttrOf<Tensor>:$declared,
                       OptionalAttr<DenseI64ArrayAttr>:$range);
  let results = (outs Tensor:$result);
  let assemblyFormat = "$name `declared` $declared (`range` $range^)? attr-dict `->` type($result)";
  let hasVerifier = 1;
}
