//===- Words.td - Integers, several to a word --------------*- tablegen -*-===//
//
// These are the operands of a CPU's integer dot instructions. Only
// multiply-integers makes them.
//
//===----------------------------------------------------------------------===//

include "Prims/Base.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Prims_PackOp : Op<Prims_Dialect, "pack", [Pure]> {
  let summary = "Joins the last dimension's integers into one, the first in the lowest bits";
  let arguments = (ins Tensor:$input);
  let results = (outs Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Prims_WordDotOp : Op<Prims_Dialect, "word_dot", [Pure]> {
  let summary = "A `dot` of the integers in words, by one of `dotInstructions`";
  let description = [{
    It sums over the dimensions that the result lacks, which come last, in i32.
    With `group`, which is an i32
    addend and an f32 scale that both lack the last dimension, only that one is
    summed in i32:

      result = sum over the others of scale * (addend + sum over the last)
  }];
  let arguments = (ins StrAttr:$instruction, Tensor:$lhs, Tensor:$rhs,
                       Variadic<Tensor>:$group);
  let results = (outs Tensor:$result);
  let assemblyFormat = [{
    $instruction $lhs `,` $rhs (`group` $group^)? attr-dict `:` type(operands) `->`
    type($result)
  }];
  let hasVerifier = 1;
}
