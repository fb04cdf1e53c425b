//===- Views.td - The same elements, addressed anew --------*- tablegen -*-===//
//
// These share memory with their operand, as in eager, until functionalize has
// made every write explicit.
//
//===----------------------------------------------------------------------===//

class Prims_IndexingOp<string mnemonic, string format>
    : Prims_ValueOp<mnemonic, format, [DeclareOpInterfaceMethods<Indexing>]> {
  let hasFolder = 1;
}

def Prims_BroadcastInDimOp : Prims_IndexingOp<"broadcast_in_dim", "$input $dims"> {
  let summary = "Input dimension k becomes dims[k]; the others repeat";
  let arguments = (ins Tensor:$input, DenseI64ArrayAttr:$dims);
}

def Prims_ReshapeOp : Prims_IndexingOp<"reshape", "$input $kind"> {
  let summary = "Other sizes for the same row-major order";
  let arguments = (ins Tensor:$input, ReshapeKind:$kind);
}

def Prims_TransposeOp : Prims_IndexingOp<"transpose", "$input $permutation"> {
  let summary = "Result dimension k is input dimension permutation[k]";
  let arguments = (ins Tensor:$input, DenseI64ArrayAttr:$permutation);
}

def Prims_SqueezeOp : Prims_IndexingOp<"squeeze", "$input $dims"> {
  let summary = "Drops dimensions of size 1";
  let arguments = (ins Tensor:$input, DenseI64ArrayAttr:$dims);
}

def Prims_SliceOp : Prims_IndexingOp<"slice",
    "$input $starts `to` $ends `step` $steps"> {
  let summary = "A box, with 0 <= start <= end <= size and step > 0";
  let arguments = (ins Tensor:$input, Exprs:$starts, Exprs:$ends, Exprs:$steps);
}

def Prims_ReindexOp : Prims_IndexingOp<"reindex", "$input $map"> {
  let summary = "result[i] = input[map(i)]: windows, diagonals, reflections";
  let description = [{
    It is a view if the map is linear with no negative step, and otherwise a
    contiguous copy. An index outside the input gives some value, and no fault.
  }];
  let arguments = (ins Tensor:$input, IndexMap:$map);
}

def Prims_AsStridedOp : Prims_ValueOp<"as_strided",
    "$input $strides (`offset` $offset^)?"> {
  let summary = "A view of the input's storage";
  let description = [{
    The offset, a list of one, counts from the start of the storage, and is the
    input's own unless given. After functionalize the input is an argument.
  }];
  let arguments = (ins Tensor:$input, Exprs:$strides, OptionalAttr<Exprs>:$offset);
}

def Prims_ReadStridesOp : Prims_Op<"read_strides"> {
  let summary = "Says that the program's numbers depend on a tensor's strides";
  let description = "functionalize removes it, and has calls keep to the strides.";
  let arguments = (ins Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Prims_StorageOffsetOp : Prims_ValueOp<"storage_offset", "$input"> {
  let summary = "How many elements into its storage a tensor starts, as a 0-d i64";
  let description = "functionalize turns it into an `iota`.";
  let arguments = (ins Tensor:$input);
}
