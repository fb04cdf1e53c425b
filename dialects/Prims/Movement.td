//===- Movement.td - Copies that rearrange elements --------*- tablegen -*-===//

def Prims_FlipOp : Prims_IndexingOp<"flip", "$input $dims"> {
  let summary = "Reverses some dimensions";
  let arguments = (ins Tensor:$input, DenseI64ArrayAttr:$dims);
}

def Prims_CatOp : Prims_ValueOp<"cat", "$inputs `along` $dim"> {
  let summary = "Joins tensors that differ in one dimension only";
  let arguments = (ins Variadic<Tensor>:$inputs, I64Attr:$dim);
  let hasFolder = 1;
}

def Prims_PadOp : Prims_ValueOp<"pad",
    "$input `with` $value `low` $low `high` $high `interior` $interior"> {
  let summary = "Puts a 0-d value around and between elements; < 0 crops";
  let arguments = (ins Tensor:$input, Tensor:$value, Exprs:$low, Exprs:$high,
                       Exprs:$interior);
  let hasFolder = 1;
}

def Prims_GatherOp : Prims_ValueOp<"gather", "$input `[` $indices `]`"> {
  let summary = "result[i] = input[indices[0][i], indices[1][i], ...]";
  let description = [{
    There is an i64 tensor of the result's shape for each dimension of the
    input. An index out of range is clamped; a `check` reports it.
  }];
  let arguments = (ins Tensor:$input, Variadic<Tensor>:$indices);
}

def Prims_ScatterOp : Prims_ValueOp<"scatter",
    "($combiner^)? $updates `into` $base `[` $indices `]` (`distinct` $distinct^)?"> {
  let summary = "The base, with updates[i] put at (indices[0][i], ...)";
  let description = [{
    The indices are as for `gather`, with the shape of the updates. Updates
    that meet are applied in row-major order; with no combiner the last stays.
    With `distinct`, any may stay.
  }];
  let arguments = (ins Tensor:$base, Tensor:$updates, Variadic<Tensor>:$indices,
                       OptionalAttr<Combiner>:$combiner, UnitAttr:$distinct);
  let hasFolder = 1;
}
