//===- Elements.td - The body of a nest --------------------*- tablegen -*-===//

def InBody : PredOpTrait<"it is in a nest or in attention",
                          CPred<"::thunderc::kernel::hasBody($_op.getParentOp())">>;

class Kernel_BodyOp<string mnemonic, list<Trait> traits = []>
    : Kernel_Op<mnemonic, traits # [InBody]>;

defvar indexArguments = (ins Exprs:$exprs, Variadic<Tensor>:$positions);
defvar indexFormat = "`` custom<Index>($exprs, $positions, type($positions))";

def Kernel_IndexOp : Kernel_BodyOp<"index", [Indexed, Pure]> {
  let summary = "An expression as an i64";
  let arguments = indexArguments;
  let results = (outs Tensor:$result);
  let assemblyFormat = indexFormat # " attr-dict `->` type($result)";
}

def Kernel_ScoreOp : Kernel_BodyOp<"score", [Indexed, Pure]> {
  let summary = "In attention, the scaled product; the expression names its axes";
  let arguments = indexArguments;
  let results = (outs Tensor:$result);
  let assemblyFormat = indexFormat # " attr-dict `->` type($result)";
}

def Kernel_NonNegativeOp : Kernel_BodyOp<"non_negative", [Indexed, Pure]> {
  let summary = "Whether an expression is >= 0";
  let description = [{
    Where that depends on one axis only, as for `cat` and `pad`, the loop is
    split there, and each part computes just its own side of a `where`.
  }];
  let arguments = indexArguments;
  let results = (outs Tensor:$result);
  let assemblyFormat = indexFormat # " attr-dict `->` type($result)";
}

def Kernel_LoadOp : Kernel_BodyOp<"load", [Indexed]> {
  let summary = "An element of a buffer; outside it, some value and no fault";
  let arguments = !con((ins ReadBuffer:$buffer), indexArguments);
  let results = (outs Tensor:$result);
  let assemblyFormat =
      !strconcat("$buffer ", indexFormat) # " attr-dict `:` type($buffer) `->` type($result)";
}

def Kernel_StoreOp : Kernel_BodyOp<"store", [Indexed]> {
  let summary = "Writes an element of a buffer; outside it, nothing";
  let description = [{
    Positions that differ only along the `serial` axes may meet in one element.
    They are stored in order, through the combiner if there is one. With
    `streaming N`, the store bypasses the caches if the nest has over N positions.
    The value may be an integer that is narrower than the buffer's. The index then
    counts such integers, which is how words are filled.
  }];
  let arguments = !con((ins Tensor:$value, WrittenBuffer:$buffer), indexArguments,
                       (ins OptionalAttr<DenseI64ArrayAttr>:$serial,
                            OptionalAttr<Combiner>:$combiner,
                            OptionalAttr<I64Attr>:$streaming));
  let assemblyFormat = !strconcat("$value `,` $buffer ", indexFormat) # [{
    (`serial` $serial^)? (`combine` $combiner^)? (`streaming` $streaming^)?
    attr-dict `:` type($value) `,` type($buffer)
  }];
}

def Kernel_ReduceOp : Kernel_BodyOp<"reduce", [Pure]> {
  let summary = "Combines a value over some axes";
  let description = [{
    With a `factor` it sums products, by fused multiply-adds. A `running`
    reduction is a scan: it has a result at every position of its one axis. With
    `relaxed`, it may use an instruction that keeps less than f32, as eager does:
    on a GPU one for TF32, and on a CPU one that takes denormals as 0.

    With `words`, the factors are words, and it is as for `prims.word_dot` with
    that instruction. The factor may then be followed by an addend and a scale. A
    *group* is one position of the axes that those depend on.
  }];
  let arguments = (ins Combiner:$combiner, Tensor:$value, Variadic<Tensor>:$others,
                       DenseI64ArrayAttr:$axes, UnitAttr:$running, UnitAttr:$relaxed,
                       OptionalAttr<StrAttr>:$words);
  let results = (outs Tensor:$result);
  let assemblyFormat = [{
    (`running` $running^)? $combiner $value (`*` $others^)? `over` $axes
    (`relaxed` $relaxed^)? (`words` $words^)? attr-dict `:` type(operands) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// Each is null if there is none.
    Value getFactor() { return getOthers().empty() ? Value() : getOthers()[0]; }
    Value getAddend() { return getOthers().size() < 3 ? Value() : getOthers()[1]; }
    Value getScale() { return getOthers().size() < 3 ? Value() : getOthers()[2]; }
  }];
}
