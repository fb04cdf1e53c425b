//===- Attention.td - Two products around a softmax --------*- tablegen -*-===//

include "Prims/Base.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Prims_AttentionOp : Op<Prims_Dialect, "attention", [Pure, AttrSizedOperandSegments]> {
  let summary = "softmax(queries . keys * scale, masked) . values";
  let description = [{
    The shapes are `[..., L, E]`, `[..., S, E]`, `[..., S, V]` and, for the mask,
    `[..., L, S]`, with the same leading sizes. The result is `[..., L, V]`. f16
    and bf16 are computed in f32, and round once.

    - `scale` is 1 / sqrt(E) unless given.
    - A mask of floats is added to the scores. One of bools adds -inf where it
      is false, or with a `fill`, which is negative, replaces the score by that.
    - `causal` replaces the scores above the diagonal by -inf.
    - A row of scores that are all -inf has weights of NaN, or if `safe`, of 0.
    - `limit` is a 0-d i64. The mask leaves the keys from there on no effect on
      the result, so they need not be read.
    - `modified` takes the place of the scaled products, and then there is no mask.
      It is computed from `scores`, which spells those out. As far as that is done
      element by element, neither of the two is ever in memory.
  }];
  let arguments = (ins Tensor:$queries, Tensor:$keys, Tensor:$values,
      Optional<Tensor>:$mask, Optional<Tensor>:$limit, Optional<Tensor>:$scores,
      Optional<Tensor>:$modified, OptionalAttr<F64Attr>:$scale,
      OptionalAttr<F64Attr>:$fill, UnitAttr:$causal, UnitAttr:$safe);
  let results = (outs Tensor:$result);
  let assemblyFormat = [{
    $queries `,` $keys `,` $values (`mask` $mask^)? (`limit` $limit^)?
    (`scores` $scores^ `:` type($scores) `to` $modified `:` type($modified))? attr-dict
    `:` type($queries) `,` type($keys) `,` type($values) (`,` type($mask)^)?
    (`limit` type($limit)^)? `->` type($result)
  }];
  let hasVerifier = 1;
}
