//===- Attention.td - Attention as one step ----------------*- tablegen -*-===//

include "Kernel/Base.td"

def Kernel_AttentionOp
    : Op<Kernel_Dialect, "attention", [AttrSizedOperandSegments]> {
  let summary = "`prims.attention`, with no score in memory but a block's";
  let description = [{
    The map's axes are the *rows* (queries, of all the heads that share their
    keys), the keys, the depth that the first product sums, the result's columns,
    and then the batch. It gives the index in `queries`, `keys`, `values`,
    `result` and `mask`, and last the row's position, for `causal`. Each matrix
    has contiguous rows; a mask may also be constant along them.

    - `few`: up to so many rows, vectors run along the depth and the columns,
      and a task has `group` rows.
    - `lanes`: with more, vectors run along the rows, and a task has so many.
      Both products then keep `tile` such vectors in registers.
    - `block`: the keys that the softmax takes at once.
    - `threads`: 0 or 1, whether there is enough work to share out; or from how
      much `work` on there is.

    `scratch` serves for what is too large for the stack.
  }];
  let arguments = (ins Buffer:$queries, Buffer:$keys, Buffer:$values,
      Buffer:$result, Optional<Buffer>:$mask, Optional<Buffer>:$scratch,
      IndexMap:$map, OptionalAttr<F64Attr>:$scale, OptionalAttr<F64Attr>:$fill,
      UnitAttr:$causal, UnitAttr:$safe, I64Attr:$few, I64Attr:$group,
      I64Attr:$lanes, I64Attr:$tile, I64Attr:$block, I64Attr:$threads);
  let assemblyFormat = [{
    $map $queries `,` $keys `,` $values `to` $result
    (`mask` $mask^ `:` type($mask))? (`scratch` $scratch^ `:` type($scratch))?
    attr-dict `:` type($queries) `,` type($keys) `,` type($values) `,`
    type($result)
  }];
  let extraClassDeclaration = [{
    enum Axis : uint8_t { Row, Key, Depth, Column, FirstBatch };
    /// The indices of the first five are in the order of the operands.
    enum Index : uint8_t { Queries, Keys, Values, Result, Mask, Position };

    const Expr &sizeOf(Axis axis) { return getMap().getSizes()[axis]; }
    /// The tasks if each has `rows` rows.
    Expr countTasks(int64_t rows);
    /// The multiply-adds. With few rows they wait for memory, and count as more.
    Expr work(bool hasFew);
    /// The depth or the columns, rounded up to a multiple of every vector.
    Expr paddedSizeOf(Axis axis);
    /// The elements of scratch memory that grow with those two, for a task.
    Expr scratchPerTask(bool hasFew);
  }];
  let hasVerifier = 1;
}
