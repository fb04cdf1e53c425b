//===- Base.td - The kernel dialect, its type and attribute *- tablegen -*-===//

#ifndef THUNDERC_KERNEL_BASE_TD
#define THUNDERC_KERNEL_BASE_TD

include "Kernel/Enums.td"
include "Prims/Base.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::thunderc::kernel";
  let summary = "Loop nests over buffers, with the loops left to a schedule";
  let dependentDialects = ["prims::PrimsDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def Buffer : TypeDef<Kernel_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "memory for a number of elements: `<f32[1024]>`";
  let parameters = (ins "prims::TensorType":$content);
  let assemblyFormat = "`` $content";
  let genVerifyDecl = 1;
  let builders = [TypeBuilder<(ins "DType":$dtype, "const Expr &":$length), [{
    return $_get($_ctxt, prims::TensorType::get($_ctxt, dtype, length));
  }]>];
  let extraClassDeclaration = [{
    DType getDtype() const { return getContent().getDtype(); }
    const Expr &getLength() const { return getContent().getSizes().front(); }
    Expr getBytes() const { return getLength() * info(getDtype()).bytes; }
  }];
}

class Knob<string default> : DefaultValuedParameter<"int64_t", default>;

def Schedule : AttrDef<Kernel_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How to run a nest";
  let description = [{
    - `axis`, `lanes`: vectors of so many elements run along this axis. More
      lanes than a register has is how a loop is unrolled.
    - `tile`: so many rows go together: positions of `tile_axis`, or else of
      the reduced axes.
    - `block`: the vectors along `axis` that one task takes, or 0 to let the
      amount of work decide. On a GPU, the steps that a thread takes at once,
      with all their loads started first; in a scan, the vectors that it takes
      from each chunk of a line.
    - `keep`: what a later stage needs again stays in cache, not recomputed.
    - `prefetch`: the level of cache, 1 or 2, into which data is fetched ahead.
    - `threads`: on a CPU, whether there is enough work to share out. On a GPU,
      the threads in a block.
    - `team`: on a GPU, the threads that share a row, `tile` threads apart.
    - `peel`: on a GPU, the ends of a row are read apart to align its vectors.
    - `vectors`: a contraction's tile has so many in each row. They make a
      *panel*, and its `block` counts panels.
    - `depth`: the terms that a contraction's tile sums at a time.
    - `pairs`: a contraction multiplies two bf16 terms in one instruction.
    - `rows`, `columns`: the tile of a product that a GPU's block computes on
      tensor cores. Its loads run `stages` - 1 steps ahead of its arithmetic.
  }];
  let parameters = (ins EnumParameter<ScheduleKind>:$kind, Knob<"-1">:$axis,
                        Knob<"1">:$lanes, Knob<"-1">:$tile_axis, Knob<"1">:$tile,
                        Knob<"0">:$block, Knob<"0">:$keep, Knob<"0">:$prefetch,
                        Knob<"0">:$threads, Knob<"1">:$team, Knob<"0">:$peel,
                        Knob<"1">:$vectors, Knob<"0">:$depth, Knob<"0">:$pairs,
                        Knob<"0">:$rows, Knob<"0">:$columns, Knob<"0">:$stages);
  let assemblyFormat = [{
    `<` $kind (`,` struct($axis, $lanes, $tile_axis, $tile, $block, $keep,
                          $prefetch, $threads, $team, $peel, $vectors, $depth,
                          $pairs, $rows, $columns, $stages)^)? `>`
  }];
}

def AttentionTiles : AttrDef<Kernel_Dialect, "AttentionTiles"> {
  let mnemonic = "attention_tiles";
  let summary = "How a GPU runs attention";
  let description = [{
    A block of `warps` has `rows` of the queries, and takes `keys` at a time.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$keys, "int64_t":$warps);
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // THUNDERC_KERNEL_BASE_TD
