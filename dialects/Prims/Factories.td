//===- Factories.td - Tensors from nothing -----------------*- tablegen -*-===//

class Prims_FactoryOp<string mnemonic, string format, list<Trait> traits = []>
    : Prims_ValueOp<mnemonic, format, traits> {
  let assemblyFormat = format # " attr-dict `->` type($result)";
}

def Prims_FullOp : Prims_FactoryOp<"full", "$value", [ConstantLike]> {
  let summary = "Every element is the same real number";
  let arguments = (ins ScalarAttr:$value);
  let hasFolder = 1;
}

def Prims_ConstantOp : Prims_FactoryOp<"constant", "$values"> {
  let summary = "Real numbers listed in row-major order, each as for `full`";
  let arguments = (ins AnyAttrOf<[DenseI64ArrayAttr, DenseF64ArrayAttr]>:$values);
}

def Prims_IotaOp : Prims_FactoryOp<"iota", "$map"> {
  let summary = "Each element is an i64 expression of its own position";
  let arguments = (ins IndexMap:$map);
  let hasFolder = 1;
}

def Prims_EmptyStridedOp : Prims_FactoryOp<"empty_strided", "$strides"> {
  let summary = "A tensor with the given strides; it reads as zeros";
  let arguments = (ins Exprs:$strides);
}
