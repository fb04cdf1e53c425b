//===- Effects.td - Writes and run-time errors -------------*- tablegen -*-===//

def Prims_CopyOp : Prims_Op<"copy_"> {
  let summary = "Overwrites a tensor, and so every view of its memory";
  let description = [{
    The source has the target's shape and dtype. As in eager, the target may not
    overlap itself, unless this `fills` it with one value, nor partly overlap
    one of the `reads` of the source operation. functionalize removes this op.
  }];
  let arguments = (ins Tensor:$source, Tensor:$target, Variadic<Tensor>:$reads,
                       UnitAttr:$fills);
  let assemblyFormat = [{
    $source `to` $target (`reads` $reads^)? (`fills` $fills^)? attr-dict `:`
    type(operands)
  }];
  let hasVerifier = 1;
}

def Prims_CommitOp : Prims_Op<"commit"> {
  let summary = "Gives a written argument its new value";
  let description = [{
    In `@program` each argument has at most one, and the argument as a value
    always means what the caller passed. In `@program_aliased`, a later use of
    any argument reads memory anew.
  }];
  let arguments = (ins Tensor:$source, Tensor:$target);
  let assemblyFormat = "$source `to` $target attr-dict `:` type(operands)";
  let hasVerifier = 1;
}

def Prims_CheckOp : Prims_Op<"check"> {
  let summary = "Ends the call with an error unless a 0-d bool holds";
  let description = "`{}` in the message stands for the culprit, a 0-d i64 such as an index.";
  let arguments = (ins Tensor:$holds, Tensor:$culprit, FailureKind:$kind,
                       StrAttr:$message);
  let assemblyFormat =
      "$holds `else` $kind $message `(` $culprit `)` attr-dict `:` type(operands)";
  let hasVerifier = 1;
}
