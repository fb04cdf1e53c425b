//===- Attention.td - Attention as one step ----------------*- tablegen -*-===//

include "Kernel/Base.td"

def Kernel_AttentionOp
    : Op<Kernel_Dialect, "attention", [AttrSizedOperandSegments, NoTerminator,
         DeclareOpInterfaceMethods<KernelStep, ["countElements"]>]> {
  let summary = "`prims.attention`, with no score in memory but a block's";
  let description = [{
    The map's axes are the *rows* (queries, of all the heads that share their
    keys), the keys, the depth that the first product sums, the result's columns,
    and then the batch. It gives the index in `queries`, `keys`, `values`,
    `result` and `mask`, and last the row's position, for `causal`. Each matrix
    has contiguous rows; a mask may also be constant along them.

    The rows of `sharing` heads are interleaved.

    With few tasks, each splits its keys into `pieces`. Those leave their sums in
    `scratch` and count themselves in `arrivals`, which starts as zeros. The last one
    combines the sums. Without pieces, a CPU's `scratch` holds what is too large for
    the stack.

    A GPU needs rows that are aligned to 16 bytes.

    The region may have scalar code as in a nest, over the map's axes. Its last op
    then gives what takes the place of a `score`.
  }];
  let arguments = (ins ReadBuffer:$queries, ReadBuffer:$keys, ReadBuffer:$values,
      WrittenBuffer:$result, Arg<Optional<Buffer>, "", [MemRead]>:$mask,
      Arg<Optional<Buffer>, "", [MemRead]>:$limit,
      Arg<Optional<Buffer>, "", [MemWrite]>:$scratch,
      Arg<Optional<Buffer>, "", [MemRead, MemWrite]>:$arrivals,
      IndexMap:$map, OptionalAttr<F64Attr>:$scale, OptionalAttr<F64Attr>:$fill,
      UnitAttr:$causal, UnitAttr:$safe, DefaultValuedAttr<I64Attr, "1">:$sharing,
      OptionalAttr<AnyAttrOf<[CpuAttention, GpuAttention]>>:$schedule,
      OptionalAttr<Exprs>:$pieces);
  let regions = (region MaxSizedRegion<1>:$modifier);
  let assemblyFormat = [{
    $map $queries `,` $keys `,` $values `to` $result
    (`mask` $mask^ `:` type($mask))? (`limit` $limit^ `:` type($limit))?
    (`scratch` $scratch^ `:` type($scratch))?
    (`arrivals` $arrivals^ `:` type($arrivals))?
    attr-dict `:` type($queries) `,` type($keys) `,` type($values) `,`
    type($result) `` custom<Modifier>($modifier, ref($map))
  }];
  let extraClassDeclaration = [{
    enum Axis : uint8_t { Row, Key, Depth, Column, FirstBatch };
    /// The indices of the first five are in the order of the operands.
    enum Index : uint8_t { Queries, Keys, Values, Result, Mask, Position };

    /// Null unless it is scheduled for that target.
    CpuAttentionAttr getCpuSchedule() { return dyn_cast_if_present<CpuAttentionAttr>(getScheduleAttr()); }
    GpuAttentionAttr getGpuSchedule() { return dyn_cast_if_present<GpuAttentionAttr>(getScheduleAttr()); }

    /// What the region makes of a score. Null if it is empty.
    Value getModified();
    /// The `c`, if that is `where(c, x, -inf)` and `c` does not depend on the score.
    Value getVisible();
    const Expr &sizeOf(Axis axis) { return getMap().getSizes()[axis]; }
    /// The tasks if each has `rows` rows.
    Expr countTasks(int64_t rows);
    /// The multiply-adds. With few rows they wait for memory, and count as more.
    Expr work(bool hasFew);
    /// The depth or the columns, rounded up to a multiple of every vector.
    Expr paddedSizeOf(Axis axis);
    /// The elements of scratch memory that grow with those two, for a task.
    Expr scratchPerTask(bool hasFew);

    /// On a GPU, the bytes between rows in shared memory. An odd number of
    /// chunks keeps eight rows on different banks.
    int64_t sharedPitch();
    /// The queries, and two tiles each of keys and of values.
    int64_t sharedBytes(int64_t rows, int64_t keys);
    /// A piece has a row of `scratch` for each of its rows: the mean of its values,
    /// then the largest score and the sum of weights, in a chunk of their own.
    Expr piecePitch() { return sizeOf(Column) + 4; }
    Expr rowsPerPiece();
    /// On a CPU, fewer do not repay combining the pieces.
    static constexpr int64_t minKeysPerPiece = 384;
  }];
  let hasVerifier = 1;
}
