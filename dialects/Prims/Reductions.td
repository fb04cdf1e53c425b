//===- Reductions.td - One element from many ---------------*- tablegen -*-===//
//
// Dimensions are listed in ascending order and leave the result. No dtype is
// widened, but f16 and bf16 accumulate in f32 and round once.
//
//===----------------------------------------------------------------------===//

def Prims_ReduceOp : Prims_ValueOp<"reduce", "$combiner $input `over` $dims"> {
  let summary = "A sum, product or extreme, in any order; NaN propagates";
  let arguments = (ins Combiner:$combiner, Tensor:$input, DenseI64ArrayAttr:$dims);
  let hasFolder = 1;
}

def Prims_DotOp
    : Prims_ValueOp<"dot", "$lhs `,` $rhs `over` $dims (`of` $kind^)? (`quantized` $quantized^)?"> {
  let summary = "The sum of lhs * rhs, with fused multiply-adds";
  let description = [{
    The operands have one shape. With broadcast operands this is a matrix
    product, and with a window over one of them, a convolution. Without a
    `kind` it is a step of something else, and never has its operands rounded.
    With `quantized`, an lhs of floats may be rounded to 8 bits or more.
  }];
  let arguments = (ins Tensor:$lhs, Tensor:$rhs, DenseI64ArrayAttr:$dims,
                       OptionalAttr<DotKind>:$kind, UnitAttr:$quantized);
  let hasFolder = 1;
}

def Prims_VarMeanOp
    : Prims_Op<"var_mean", [Pure, DeclareOpInterfaceMethods<Inferred>]> {
  let summary = "Variance, over max(0, count - correction), and mean of floats";
  let arguments = (ins Tensor:$input, DenseI64ArrayAttr:$dims, F64Attr:$correction);
  let results = (outs Tensor:$variance, Tensor:$mean);
  let assemblyFormat = [{
    $input `over` $dims `correction` $correction attr-dict `:` type($input)
    `->` type($variance) `,` type($mean)
  }];
}

def Prims_ScanOp : Prims_ValueOp<"scan", "$combiner $input `along` $dim"> {
  let summary = "Each element combined with all before it; floats carry in f64";
  let arguments = (ins Combiner:$combiner, Tensor:$input, I64Attr:$dim);
}

def Prims_ArgsortOp : Prims_ValueOp<"argsort", "$keys"> {
  let summary = "The stable ascending order of signed keys along the last dimension";
  let description = "A result that is shorter there holds the first positions.";
  let arguments = (ins Tensor:$keys);
}
