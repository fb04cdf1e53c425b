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

def Prims_CustomOp : Prims_Op<"custom", [AttrSizedOperandSegments]> {
  let summary = "Calls an operator that the library's user supplies";
  let description = [{
    The results are the new values of the `updated` operands, and then the
    operator's own. `types` has the operands and those, as the operator sees them:
    a complex tensor is a real one here, with a last dimension of 2. `arguments` is
    an `#entry.tree` of two tuples over those slots: what it takes, and what it
    gives. No two calls have one `number`, so they are never merged.
  }];
  let arguments = (ins StrAttr:$name, Variadic<Tensor>:$inputs, Variadic<Tensor>:$updated,
                       AnyAttr:$arguments, TypeArrayAttr:$types, I64Attr:$number);
  let results = (outs Variadic<Tensor>:$results);
  let assemblyFormat = [{
    $name `(` $inputs `)` (`updates` $updated^)? attr-dict `:`
    functional-type(operands, results)
  }];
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
