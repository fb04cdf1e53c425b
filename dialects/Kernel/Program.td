//===- Program.td - The steps of a program -----------------*- tablegen -*-===//
//
// A function takes a buffer for each slot of the signature, and runs these ops
// in order.
//
//===----------------------------------------------------------------------===//

def Kernel_AllocOp : Kernel_Op<"alloc"> {
  let summary = "A buffer in the workspace; plan-memory sets its byte offset";
  let arguments = (ins OptionalAttr<Exprs>:$offset);
  let results = (outs Buffer:$result);
  let assemblyFormat = "(`at` $offset^)? attr-dict `:` type($result)";
}

def Kernel_DataOp : Kernel_Op<"data"> {
  let summary = "A read-only buffer in the library";
  let arguments = (ins AnyAttrOf<[DenseI64ArrayAttr, DenseF64ArrayAttr]>:$values);
  let results = (outs Buffer:$result);
  let assemblyFormat = "$values attr-dict `->` type($result)";
  let hasVerifier = 1;
}

def Kernel_NestOp : Kernel_Op<"nest", [SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "One kernel: scalar code for every position of some axes";
  let description = [{
    The body is a graph of 0-d prims and of the ops in Elements.td. Each value
    depends on some of the axes `i0`, `i1`..., and is computed once for each
    position of those. A value that needs a reduction's result belongs to a later
    *stage* than its operand; a schedule runs the stages in order.

    `cut K` shares axis K out among the positions of axis 0: a reduction over
    K then covers one piece of it.
  }];
  let arguments = (ins Exprs:$extents, OptionalAttr<I64Attr>:$cut,
                       OptionalAttr<Schedule>:$schedule);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Kernel_ArgsortOp : Kernel_Op<"argsort"> {
  let summary = "Writes the first `count` of each row's stable order";
  let description = [{
    Both buffers have contiguous rows of `length`: signed keys of any width, and
    i64. On a GPU, scratch memory may follow the order in its buffer.
  }];
  let arguments = (ins Buffer:$keys, Buffer:$order, Exprs:$length, Exprs:$count);
  let assemblyFormat = [{
    $keys `to` $order `length` $length `count` $count attr-dict `:` type(operands)
  }];
}

def Kernel_CheckOp : Kernel_Op<"check"> {
  let summary = "`prims.check`, on buffers of one element";
  let arguments = (ins Buffer:$holds, Buffer:$figure, FailureKind:$kind,
                       StrAttr:$message);
  let assemblyFormat =
      "$holds `else` $kind $message `(` $figure `)` attr-dict `:` type(operands)";
}

def Kernel_SyncOp : Kernel_Op<"sync"> {
  let summary = "Shows a write to the other arguments that share its memory";
  let arguments = (ins Buffer:$argument);
  let assemblyFormat = "$argument attr-dict `:` type($argument)";
}

def Kernel_GemmOp : Kernel_Op<"gemm"> {
  let summary = "result[b][m][n] = the sum over k of lhs[b][m][k] * rhs[b][k][n]";
  let description = [{
    A call to the target's BLAS. The sizes are b, m, n and k. Each place lists
    a matrix's three strides, then its offset. Operands of 16 bits are summed in
    f32, and give that or their own dtype. `tf32` is as for `reduce`.
  }];
  let arguments = (ins Buffer:$lhs, Buffer:$rhs, Buffer:$result, Exprs:$sizes,
                       Exprs:$lhsPlace, Exprs:$rhsPlace, Exprs:$resultPlace,
                       UnitAttr:$tf32);
  let assemblyFormat = [{
    $sizes $lhs $lhsPlace `,` $rhs $rhsPlace `to` $result $resultPlace
    (`tf32` $tf32^)? attr-dict `:` type(operands)
  }];
  let hasVerifier = 1;
}
