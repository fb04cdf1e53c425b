//===- Schedules.td - How to run a kernel ------------------*- tablegen -*-===//
//
// There is one attribute for each kind of kernel and each target. A planner in
// lib/Kernel/TARGET/Schedules chooses its fields, lib/Kernel/IR/TARGETSchedules.cpp
// verifies them, and an emitter in lib/CodeGen follows them. Interfaces.td explains
// the fields that several have, and docs/schedules.md has pictures.
//
//===----------------------------------------------------------------------===//

defvar vectorFields = (ins IntField<"-1">:$axis, IntField<"1">:$lanes);
defvar taskFields = (ins "int64_t":$task_steps);
defvar keepField = (ins Flag:$keep);
defvar unrollField = (ins IntField<"1">:$unroll);
defvar tiled = "bool isTiled() const { return true; }";

def Prefetch : EnumParameter<CacheLevel> {
  let defaultValue = "CacheLevel::None";
}

class Kernel_Schedule<string name, string attrMnemonic, AttrInterface target, string setter>
    : Kernel_Attr<name, attrMnemonic, [Schedule, target]> {
  code methods = "";
  let extraClassDeclaration = methods # [{
    StringRef findUnmet(const Analysis &nest) const;
  }] # "Schedule " # setter # "(int64_t value) const;";
  let extraClassDefinition = "Schedule $cppClass::" # setter #
                             "(int64_t value) const { return withLastField(*this, value); }";
}

class Cpu_Schedule<string name, string kind, dag fields>
    : Kernel_Schedule<"Cpu" # name, "cpu_" # kind, CpuSchedule, "withParallelFrom"> {
  let parameters = !con(fields, (ins Prefetch:$prefetch, IntField<"0">:$parallel_from));
}

class Gpu_Schedule<string name, string kind, dag fields>
    : Kernel_Schedule<"Gpu" # name, "gpu_" # kind, GpuSchedule, "withThreads"> {
  let parameters = !con(fields, (ins "int64_t":$threads));
}

//===----------------------------------------------------------------------===//
// CPU
//===----------------------------------------------------------------------===//

def CpuPointwise : Cpu_Schedule<"Pointwise", "pointwise", !con(vectorFields, taskFields)> {
  let summary = "Independent positions, in memory order";
}

def CpuTranspose : Cpu_Schedule<"Transpose", "transpose", !con(vectorFields,
    (ins "int64_t":$tile_axis, "int64_t":$strip_squares, "int64_t":$task_rows))> {
  let summary = "Loads that are contiguous along `tile_axis`, and stores along `axis`";
  let description = [{
    Squares of `lanes` by `lanes` are transposed in registers, into a *strip* of
    `strip_squares` in L1. A task takes `task_rows` positions of `tile_axis`.
  }];
  let methods = tiled # "int64_t getTileRows() const { return getLanes(); }";
}

def CpuRow : Cpu_Schedule<"Row", "row", !con(vectorFields,
    (ins IntField<"-1">:$tile_axis, IntField<"1">:$tile_rows), keepField, taskFields)> {
  let summary = "Reductions along the vectors; short rows go a tile at a time";
}

def CpuColumn : Cpu_Schedule<"Column", "column", !con(vectorFields, keepField, taskFields)> {
  let summary = "Reductions across the vectors, a vector at a time, in registers";
}

def CpuBlockedColumn : Cpu_Schedule<"BlockedColumn", "blocked_column", !con(vectorFields,
    (ins "int64_t":$vectors, "int64_t":$rows))> {
  let summary = "Reductions across the vectors, with totals in L1";
  let description = [{
    A task has a block of so many `vectors`, and adds `rows` rows to each total at
    a time.
  }];
}

def CpuRowColumn : Cpu_Schedule<"RowColumn", "row_column",
    !con(vectorFields, keepField, taskFields)> {
  let summary = "`cpu_row` over each piece of the rows, with its column sums in L1";
}

def CpuContraction : Cpu_Schedule<"Contraction", "contraction",
    (ins RegisterTile:$tile, "int64_t":$depth, "int64_t":$panels, Flag:$stage,
         IntField<"0">:$band_rows, IntField<"1">:$waiting_tiles,
         IntField<"0">:$epilogue_vectors)> {
  let summary = "A matrix product or a convolution, by a microkernel";
  let description = [{
    - `depth`, `panels`: a *block* of the right operand has so many terms and panels.
    - `stage`: each block is first copied to the stack.
    - `band_rows`: threads share out bands of at least so many rows, before they
      share out columns. With 0 there is one band.
    - `waiting_tiles`: so many tiles go through the blocks of terms together, and
      their sums wait on the stack in between.
    - `epilogue_vectors`: the rest of the nest takes so many vectors of sums from
      the stack at once. With 0 it takes them from the tile's registers.
  }];
  let methods = tiled # [{
    int64_t getAxis() const { return getTile().getAxis(); }
    int64_t getLanes() const { return getTile().getLanes(); }
  }];
}

def CpuScan : Cpu_Schedule<"Scan", "scan", !con(vectorFields, taskFields)> {
  let summary = "A running reduction, with vectors across the lines or along one";
}

def CpuScatter : Cpu_Schedule<"Scatter", "scatter",
    !con(vectorFields, (ins "int64_t":$tasks, IntField<"1">:$owners))> {
  let summary = "Stores that may meet, in order; so many `tasks` share the other axes";
  let description = [{
    With several `owners`, each of those instead has one range of the rows that
    an index picks.
  }];
}

def CpuAttention : Kernel_Attr<"CpuAttention", "cpu_attention"> {
  let summary = "Attention on a CPU";
  let description = [{
    - `few_rows`: up to so many rows, vectors run along the depth and the columns,
      and a task has `group` rows.
    - `lanes`: with more, vectors run along the rows, and a task has so many. Both
      products then keep `tile_rows` such vectors in registers.
    - `keys`: how many the softmax takes at once.
    - `parallel_from`: from how much `work` on threads share it; 0 for never.
  }];
  let parameters = (ins "int64_t":$few_rows, "int64_t":$group, "int64_t":$lanes,
                        "int64_t":$tile_rows, "int64_t":$keys,
                        IntField<"0">:$parallel_from);
}

//===----------------------------------------------------------------------===//
// GPU
//===----------------------------------------------------------------------===//

defvar teamFields = (ins IntField<"1">:$team, IntField<"1">:$team_stride);

def GpuPointwise : Gpu_Schedule<"Pointwise", "pointwise", !con(vectorFields, unrollField)> {
  let summary = "A thread for each vector; stores that may meet are atomic";
}

def GpuTranspose : Gpu_Schedule<"Transpose", "transpose",
    (ins "int64_t":$axis, "int64_t":$tile_axis, "int64_t":$side)> {
  let summary = "A block takes a square of this `side` through shared memory";
  let methods = tiled;
}

def GpuRow : Gpu_Schedule<"Row", "row", !con(vectorFields, (ins IntField<"1">:$team),
    unrollField, keepField, (ins Flag:$peel))> {
  let summary = "Reductions along the vectors, by a team of neighbouring threads";
}

def GpuColumn : Gpu_Schedule<"Column", "column",
    !con(vectorFields, teamFields, unrollField, keepField)> {
  let summary = "Reductions across the vectors; neighbouring threads are in different teams";
}

def GpuRowColumn : Gpu_Schedule<"RowColumn", "row_column", vectorFields> {
  let summary = "A block is one team, with a piece of the rows and its column sums";
  let methods = [{
    int64_t getTeam() const { return getThreads(); }
    bool getKeep() const { return true; }
  }];
}

def GpuTensorCore : Gpu_Schedule<"TensorCore", "tensor_core", !con(vectorFields,
    (ins "int64_t":$rows, "int64_t":$columns, "int64_t":$stages), unrollField)> {
  let summary = "A block computes a tile of a product on tensor cores";
  let description = [{
    Its loads run `stages` - 1 steps ahead of its arithmetic. `lanes` and `unroll`
    are the epilogue's.
  }];
  let methods = tiled;
}

def GpuScan : Gpu_Schedule<"Scan", "scan", !con(vectorFields, teamFields, unrollField)> {
  let summary = "A running reduction, with a team for each line";
}

def GpuScatter : Gpu_Schedule<"Scatter", "scatter", (ins IntField<"-1">:$axis)> {
  let summary = "Stores that may meet; a thread makes all of them in order";
}

def GpuAttention : Kernel_Attr<"GpuAttention", "gpu_attention"> {
  let summary = "A block of `warps` has `rows` of the queries, and takes `keys` at a time";
  let parameters = (ins "int64_t":$rows, "int64_t":$keys, "int64_t":$warps);
}
