//===- Passes.td - Passes over the kernel dialect ----------*- tablegen -*-===//
//
// They are listed in the order in which they run. Those that need to know the
// target read it from the module; see Machine.h.
//
//===----------------------------------------------------------------------===//

include "mlir/Pass/PassBase.td"

def LowerToKernels : Pass<"lower-to-kernels", "mlir::ModuleOp"> {
  let summary = "Gives a nest to each tensor that has to be in memory";
  let description = [{
    Those are results, reductions, scatters, and what would cost more to compute
    again than to load. Every other op becomes scalar code and index arithmetic
    inside the nests that use it.
  }];
  let dependentDialects = ["KernelDialect"];
  let options = [Option<"eager", "eager", "bool", "false",
                        "Keep every result but those of views in memory">];
}

def CollapseAxes : Pass<"collapse-axes", "mlir::ModuleOp"> {
  let summary = "Gives each nest the fewest axes on which its indices are linear";
  let description = [{
    Splits axes to remove the divisions that a reshape leaves, joins those that
    every access walks as one, and puts them in memory order.
  }];
}

def PackOperands : Pass<"pack-operands", "mlir::ModuleOp"> {
  let summary = "Computes once what a contraction would compute for each panel";
  let description = [{
    The operand that its tiles broadcast gets a nest and a buffer of its own,
    with the terms innermost. For windows that is the padded image, and an image
    that has its channels last needs no copy.
  }];
}

def PackFactors : Pass<"pack-factors", "mlir::ModuleOp"> {
  let summary = "Lays out the factors of products for a GPU's tensor cores";
  let description = [{
    They are read in aligned chunks of 16 bytes along the innermost term. One that
    does not lie so is copied first: for a convolution, that is the padded image
    with its channels last. Matrices that cuBLAS would take as they are stay.
  }];
}

def CallBlas : Pass<"call-blas", "mlir::ModuleOp"> {
  let summary = "Turns contractions of floats into `gemm`; on a GPU, for pack-operands";
  let description = [{
    Operands that are not plain matrices are computed first. Products with a
    few vectors, those that are ready for tensor cores, and depthwise convolutions
    stay nests. After fusion it takes the large ones from the tensor cores too,
    unless their epilogue is worth more.
  }];
  let options = [Option<"afterFusion", "after-fusion", "bool", "false",
                        "Choose between cuBLAS and our own tiles">];
}

def HoistInvariants : Pass<"hoist-invariants", "mlir::ModuleOp"> {
  let summary = "Moves steps whose operands a loop never changes in front of it";
  let description = [{
    They stay behind the test of whether the loop starts. Checks do not move, and
    no other step can fail. A huge value that is made from small ones stays too,
    so that fusion can keep it out of memory.
  }];
}

def FuseKernels : Pass<"fuse-kernels", "mlir::ModuleOp"> {
  let summary = "Merges nests that touch the same elements of a buffer";
  let description = [{
    Each nest tries the earlier ones, most bytes saved first. A merge stands if
    some schedule accepts it. Buffers that no longer leave a nest disappear.
  }];
  let options = [Option<"explain", "explain", "bool", "false",
                        "Remark on why neighbours were not merged">];
}

def UnrollRows : Pass<"unroll-rows", "mlir::ModuleOp"> {
  let summary = "Gives each of a product's few rows a sum of its own, on a GPU";
  let description = [{
    `y[m, n] = sum(x[m, k] * w[n, k])` over `[2, N, K]` becomes two sums over
    `[N, K]`, which share their load of `w`. So do the terms that one byte of `w`
    holds.
  }];
}

def Winograd : Pass<"winograd", "mlir::ModuleOp"> {
  let summary = "Turns 3x3 convolutions by constants into smaller matrix products";
  let description = [{
    It takes patches of 2x2 or 4x4 pixels, where that is estimated to be faster.
  }];
}

def PackPanels : Pass<"pack-panels", "mlir::ModuleOp"> {
  let summary = "Lays out the operands of fused contractions for their tiles";
  let description = [{
    A constant operand is copied into panels as wide as a tile, and an operand
    to broadcast is copied if its terms lie far apart.
  }];
}

def UnrollWindows : Pass<"unroll-windows", "mlir::ModuleOp"> {
  let summary = "Spells out the taps of small poolings and depthwise convolutions";
  let description = [{
    What is left is pointwise, and its loops can be split where the padding ends.
    Larger windows that no tile takes get a padded copy of their image.
  }];
}

def UnrollAxes : Pass<"unroll-axes", "mlir::ModuleOp"> {
  let summary = "Spells out inner axes that are far shorter than a vector";
  let description = [{
    Vectors then run across the pixels, points or pairs. Each field is shuffled
    out of one load, and the stores are shuffled into one.
  }];
}

def FoldConstants : Pass<"fold-constants", "mlir::ModuleOp"> {
  let summary = "Moves the steps that read only weights to a program of their own";
  let description = [{
    That is the nested module `@prepare`. Its arguments are the weights. Its
    results are the constant buffers that the other steps read, which become
    `packed` ones. A `check` stays, so that it fails when eager would.
  }];
}

def SwapCarries : Pass<"swap-carries", "mlir::ModuleOp"> {
  let summary = "Lets two buffers trade places, where a loop copies one to the other";
  let description = [{
    Fusion has merged the copies to carries that can be updated in place. Each
    one that is left moves behind its loop.
  }];
}

def CoarsenWindows : Pass<"coarsen-windows", "mlir::ModuleOp"> {
  let summary = "Gives each thread of a GPU several windows that overlap";
  let description = [{
    A thread with one window of a depthwise convolution or a pooling spends its
    time on loads and their addresses. This copies the body for some rows of
    windows, one below another, which then share most of their loads.
  }];
}

def AddVersions : Pass<"add-versions", "mlir::ModuleOp"> {
  let summary = "Copies a GPU's nests for short and for long symbolic rows";
  let description = [{
    Each copy says in which calls it runs, and which length its schedule is for.
    `Version.h` has the attributes.
  }];
}

def SplitReductions : Pass<"split-reductions", "mlir::ModuleOp"> {
  let summary = "Cuts reductions that would leave threads idle into pieces";
  let description = [{
    A small second nest combines the pieces. Their number follows from the sizes
    alone, so results do not depend on the number of threads. On a GPU, dependent
    reductions first get a nest each, and a sort gets its scratch memory.
  }];
}

def DeferChecks : Pass<"defer-checks", "mlir::ModuleOp"> {
  let summary = "Lets a GPU go on past checks, and report them in one launch";
  let description = [{
    It marks checks as `deferred`, and gathers them at the first place where all
    their operands are ready. None passes a step at which the host reads a value.
    An assertion that may be about a size is not deferred, since the steps after
    it rely on it.
  }];
}

def ScheduleKernels : Pass<"schedule-kernels", "mlir::ModuleOp"> {
  let summary = "Chooses each nest's schedule, and which stores stream";
}

def GroupLaunches : Pass<"group-launches", "mlir::ModuleOp"> {
  let summary = "Puts scheduled nests that a GPU can run at once into one `launch`";
  let description = [{
    A nest moves up to the earliest launch that it does not depend on and that
    suits it, as the products for queries, keys and values do. A small nest whose
    results only a launch of matrix-vector products reads, such as a norm, becomes
    its prologue. It runs before plan-memory, since it changes lifetimes.
  }];
}

def VersionTiles : Pass<"version-tiles", "mlir::ModuleOp"> {
  let summary = "Copies a product on tensor cores for few, some and many symbolic rows";
  let description = [{
    Each copy has the tile for its range, and runs only in those calls. A launch is
    copied as a whole.
  }];
}

def PlanMemory : Pass<"plan-memory", "mlir::ModuleOp"> {
  let summary = "Places buffers in one workspace, sharing by lifetime";
}

def ShareKernels : Pass<"share-kernels", "mlir::ModuleOp"> {
  let summary = "Makes nests equal that differ only in where they touch their buffers";
  let description = [{
    Equal nests are compiled once, but each step of an unrolled recurrence reads
    another slice. Such nests get a `window` on just the part that they touch.
  }];
}
