//===- Weights.td - Buffers that are constants -------------*- tablegen -*-===//

include "Kernel/Base.td"

def Kernel_WeightOp : Op<Kernel_Dialect, "weight"> {
  let summary = "`prims.weight`, read-only and in row-major order";
  let description = "fold-constants removes this op.";
  let arguments = (ins StrAttr:$name, OptionalAttr<TypeAttrOf<Tensor>>:$declared);
  let results = (outs Buffer:$result);
  let assemblyFormat = "$name (`declared` $declared^)? attr-dict `:` type($result)";
}

def Kernel_PackedOp : Op<Kernel_Dialect, "packed"> {
  let summary = "A read-only buffer at a byte offset in the packed weights";
  let arguments = (ins I64Attr:$offset);
  let results = (outs Buffer:$result);
  let assemblyFormat = "`at` $offset attr-dict `:` type($result)";
}
