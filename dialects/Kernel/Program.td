//===- Program.td - The steps of a program -----------------*- tablegen -*-===//
//
// A function takes a buffer for each slot of the signature, and runs these ops
// in order. Passes learn what a step touches from its memory effects, and what it
// costs from KernelStep.
//
//===----------------------------------------------------------------------===//

// Whether the call has failed. A step that may fail writes to this.
def Status : Resource<"::thunderc::kernel::StatusResource">;

def Kernel_AllocOp : Kernel_Op<"alloc"> {
  let summary = "A buffer in the workspace";
  let description = [{
    plan-memory sets its byte `offset`. If its size depends on data, the offset
    instead numbers a block that is allocated during the call. A `constant`
    buffer is filled at compile time: see mark-constants.
  }];
  let arguments = (ins OptionalAttr<Exprs>:$offset, UnitAttr:$constant);
  let results = (outs Res<Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat =
      "(`constant` $constant^)? (`at` $offset^)? attr-dict `:` type($result)";
}

def Kernel_DataOp : Kernel_Op<"data", [Pure]> {
  let summary = "A read-only buffer in the library; `constant` is as for `alloc`";
  let arguments = (ins AnyAttrOf<[DenseI64ArrayAttr, DenseF64ArrayAttr]>:$values,
                       UnitAttr:$constant);
  let results = (outs Buffer:$result);
  let assemblyFormat = "(`constant` $constant^)? $values attr-dict `->` type($result)";
  let hasVerifier = 1;
}

def Kernel_WeightOp : Kernel_Op<"weight", [Pure]> {
  let summary = "`prims.weight`, read-only and in row-major order";
  let description = "fold-constants removes this op.";
  let arguments = (ins StrAttr:$name, OptionalAttr<TypeAttrOf<Tensor>>:$declared);
  let results = (outs Buffer:$result);
  let assemblyFormat = "$name (`declared` $declared^)? attr-dict `:` type($result)";
}

def Kernel_PackedOp : Kernel_Op<"packed", [Pure]> {
  let summary = "A read-only buffer at a byte offset in the packed weights";
  let arguments = (ins I64Attr:$offset);
  let results = (outs Buffer:$result);
  let assemblyFormat = "`at` $offset attr-dict `:` type($result)";
}

def Kernel_SubviewOp : Kernel_Op<"subview"> {
  let summary = "The elements of a buffer from `start` on, for the next nest";
  let arguments = (ins ReadBuffer:$buffer, Exprs:$start);
  let results = (outs Buffer:$result);
  let assemblyFormat =
      "$buffer `from` $start attr-dict `:` type($buffer) `->` type($result)";
}

def Kernel_NestOp : Kernel_Op<"nest", [SingleBlock, NoTerminator, NoRegionArguments,
    RecursiveMemoryEffects,
    DeclareOpInterfaceMethods<KernelStep, ["countElements", "countFoldingWork"]>]> {
  let summary = "One kernel: scalar code for every position of some axes";
  let description = [{
    The body is a graph of 0-d prims and of the ops in Elements.td. Each value
    depends on some of the axes `i0`, `i1`..., and is computed once for each
    position of those. A value that needs a reduction's result belongs to a later
    *stage* than its operand; a schedule runs the stages in order.

    `cut K` shares axis K out among the positions of axis 0: a reduction over
    K then covers one piece of it.

    A product has a `tile` from choose-tiles until schedule-kernels puts that into
    its `schedule`.
  }];
  let arguments = (ins Exprs:$extents, OptionalAttr<I64Attr>:$cut,
                       OptionalAttr<RegisterTile>:$tile,
                       OptionalAttr<Schedule>:$schedule);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Kernel_CallOp : Kernel_Op<"call", [AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<KernelStep, ["countFoldingWork"]>]> {
  let summary = "Runs a routine that is not generated from a nest";
  let description = [{
    The `sizes` are the extents of its work. lib/Kernel/IR/Routines.cpp lists the
    routines, and what their sizes and `parameters` mean.
  }];
  let arguments = (ins StrAttr:$callee, Exprs:$sizes,
                       Arg<Variadic<Buffer>, "", [MemRead]>:$inputs,
                       Arg<Variadic<Buffer>, "", [MemWrite]>:$outputs,
                       Exprs:$parameters);
  let assemblyFormat = [{
    $callee $sizes $inputs `to` $outputs `with` $parameters attr-dict `:`
    type($inputs) `to` type($outputs)
  }];
  let hasVerifier = 1;
}

def Kernel_CustomOp : Kernel_Op<"custom", [AttrSizedOperandSegments,
    MemoryEffects<[MemWrite<Status>]>, DeclareOpInterfaceMethods<KernelStep>]> {
  let summary = "`prims.custom`, on contiguous buffers";
  let arguments = (ins StrAttr:$name, Arg<Variadic<Buffer>, "", [MemRead]>:$inputs,
                       Arg<Variadic<Buffer>, "", [MemRead, MemWrite]>:$updated,
                       Arg<Variadic<Buffer>, "", [MemWrite]>:$outputs,
                       AnyAttr:$arguments, TypeArrayAttr:$types);
  let assemblyFormat = [{
    $name `(` $inputs `)` `updates` `(` $updated `)` `to` `(` $outputs `)` attr-dict `:`
    `(` type($inputs) `)` `(` type($updated) `)` `(` type($outputs) `)`
  }];
}

def Kernel_CheckOp : Kernel_Op<"check", [MemoryEffects<[MemWrite<Status>]>]> {
  let summary = "`prims.check`, on buffers of one element";
  let description = [{
    After a `deferred` one, the program may go on even if it has failed.
  }];
  let arguments = (ins ReadBuffer:$holds, ReadBuffer:$culprit, FailureKind:$kind,
                       StrAttr:$message, UnitAttr:$deferred);
  let assemblyFormat =
      "$holds `else` $kind $message `(` $culprit `)` attr-dict `:` type(operands)";
}

def Kernel_BindOp : Kernel_Op<"bind", [MemoryEffects<[MemWrite]>]> {
  let summary = "`prims.bind`, on a buffer of one element";
  let arguments = (ins Arg<Optional<Buffer>, "", [MemRead]>:$value, Exprs:$symbol);
  let assemblyFormat = "($value^):(`random`)? `to` $symbol attr-dict (`:` type($value)^)?";
}

def Kernel_SyncOp : Kernel_Op<"sync", [MemoryEffects<[MemWrite]>]> {
  let summary = "Shows a write to the other arguments that share its memory";
  let arguments = (ins ReadBuffer:$argument);
  let assemblyFormat = "$argument attr-dict `:` type($argument)";
}
