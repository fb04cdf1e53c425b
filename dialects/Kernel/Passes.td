//===- Passes.td - Passes over the kernel dialect ----------*- tablegen -*-===//
//
// lib/Driver/Pipeline.cpp puts them in order. Those that need to know the target
// read it from the module. The examples leave out types and indices, and write a
// nest's body as a formula.
//
//===----------------------------------------------------------------------===//

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// Every target
//===----------------------------------------------------------------------===//

def SetTarget : Pass<"set-target", "mlir::ModuleOp"> {
  let summary = "Gives the module a target, unless it has one";
  let description = [{
      module { ... }

    becomes

      module attributes {kernel.target = #kernel.gpu<oldest = 80, newest = 90>} { ... }
  }];
  let dependentDialects = ["KernelDialect"];
  let options = [Option<"target", "target", "std::string", "", "The attribute, as text">];
}

def MultiplyIntegers : Pass<"multiply-integers", "mlir::ModuleOp"> {
  let summary = "Multiplies quantised factors as integers, and packs 4-bit weights";
  let description = [{
    It takes a `dot` whose factors are each (codes - zero) * scale, if the target
    has an instruction for them. If the `dot` is `quantized`, a factor of floats is
    made so in each call. A weight with at most 16 values is stored in nibbles on
    every target.

      %y = prims.dot (convert(%a) * %s), (convert(%w) * %t) over [2]
    becomes
      %p = prims.word_dot "vpmaddwd" (prims.pack %a), (prims.pack %w)
      %y = convert(%p) * %t * %s
  }];
}

def LowerToKernels : Pass<"lower-to-kernels", "mlir::ModuleOp"> {
  let summary = "Gives a nest to each tensor that has to be in memory";
  let description = [{
    Those are results, reductions, scatters, and what would cost more to compute
    again than to load. Every other op becomes scalar code and index arithmetic
    inside the nests that use it.

      %e = prims.elementwise exp(%x)
      %s = prims.reduce sum %e over [1]

    becomes

      nest [8, 64] { s[i0] = sum over i1 of exp(x[64*i0 + i1]) }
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

      nest [8, 64] { y[64*i0 + i1] = exp(x[64*i0 + i1]) }

    becomes

      nest [512] { y[i0] = exp(x[i0]) }
  }];
}

def MarkConstants : Pass<"mark-constants", "mlir::ModuleOp"> {
  let summary = "Marks the buffers that are computed from weights alone";
  let description = [{
    Later passes lay such buffers out freely, and fold-constants fills them at
    compile time. Growth and work have a budget; what does not fit runs in each
    call. Without a weight nothing is marked.

      %t = alloc
      nest { t = 2 * weight }

    becomes

      %t = alloc constant
      nest { t = 2 * weight }
  }];
}

def TabulateConstants : Pass<"tabulate-constants", "mlir::ModuleOp"> {
  let summary = "Computes in advance, for each value of a symbol, what it picks of weights";
  let description = [{
    So every expert of a mixture is packed at compile time. The table has to be
    about as small as the weights.

      nest [64] { t[i0] = 2 * weight[64*s + i0] }
      nest [64] { ... t[i0] ... }

    becomes, if `s` is below 8,

      nest [8, 64] { table[64*i0 + i1] = 2 * weight[64*i0 + i1] }
      nest [64] { ... table[64*s + i0] ... }
  }];
}

def HoistInvariants : Pass<"hoist-invariants", "mlir::ModuleOp"> {
  let summary = "Moves steps whose operands a loop never changes in front of it";
  let description = [{
    They stay behind the test of whether the loop starts. Checks do not move, and
    no other step can fail. A huge value that is made from small ones stays too,
    so that fusion can keep it out of memory.

      repeat { nest { t = exp(w) }  nest { x = x * t } }

    becomes

      nest { t = exp(w) }  repeat { nest { x = x * t } }
  }];
}

def FuseKernels : Pass<"fuse-kernels", "mlir::ModuleOp"> {
  let summary = "Merges nests that touch the same elements of a buffer";
  let description = [{
    Each nest tries the earlier ones, most bytes saved first. A merge stands if
    some schedule accepts it. Buffers that no longer leave a nest disappear.

      nest [8, 64] { s = sum over i1 of x }
      nest [8, 64] { y = x / s }

    becomes

      nest [8, 64] { y = x / sum over i1 of x }
  }];
  let options = [Option<"explain", "explain", "bool", "false",
                        "Remark on why neighbours were not merged">];
}

def FoldConstants : Pass<"fold-constants", "mlir::ModuleOp"> {
  let summary = "Moves the steps that fill constant buffers to a program of their own";
  let description = [{
    That is the nested module `@prepare`. Its arguments are the weights. Its
    results are the constant buffers that the other steps read, which become
    `packed` ones. A `check` stays, so that it fails when eager would.

      %t = alloc constant
      nest { t = 2 * weight }  nest { y = x * t }

    becomes

      %t = packed at 0
      nest { y = x * t }
      module @prepare { nest { t = 2 * weight } }
  }];
}

def SwapCarries : Pass<"swap-carries", "mlir::ModuleOp"> {
  let summary = "Lets two buffers trade places, where a loop copies one to the other";
  let description = [{
    Fusion has merged the copies to carries that can be updated in place. Each
    one that is left moves behind its loop.

      repeat { nest { next = f(carry) }  nest { carry = next } }

    becomes

      repeat swapping %next, %carry { nest { next = f(carry) } }
      nest { carry = next }
  }];
}

def ScheduleKernels : Pass<"schedule-kernels", "mlir::ModuleOp"> {
  let summary = "Records how each kernel runs";
  let description = [{
    A schedule that is already there is kept. A reduction that would leave threads
    idle is first cut into pieces, and a small second nest combines them. Their
    number follows from the sizes alone, so results do not depend on the number of
    threads. Attention and sorts get their scratch memory, a CPU chooses which stores
    stream, and the signature gets the alignments that all this relies on.

      nest [1048576] { s = sum over i0 of x }

    becomes

      nest [64, 1048576] cut 1 schedule #kernel.cpu_row<...> { p[i0] = sum over i1 of x }
      nest [64] schedule #kernel.cpu_row<...> { s = sum over i0 of p }
  }];
  let options = [
    Option<"list", "list", "bool", "false", "Remark on each nest's candidate schedules">,
    Option<"candidate", "candidate", "unsigned", "0",
           "Take this candidate, counted from the best and wrapping around">
  ];
}

def PlanMemory : Pass<"plan-memory", "mlir::ModuleOp"> {
  let summary = "Places buffers in one workspace, sharing by lifetime";
  let description = [{
      %a = alloc  %b = alloc  %c = alloc
      nest { a = ... }  nest { b = f(a) }  nest { c = g(b) }

    becomes

      %a = alloc at [0]  %b = alloc at [4096]  %c = alloc at [0]
  }];
}

def ShareKernels : Pass<"share-kernels", "mlir::func::FuncOp"> {
  let summary = "Makes nests equal that differ only in where they touch their buffers";
  let description = [{
    Equal nests are compiled once, but each step of an unrolled recurrence reads
    another slice. Such nests get a `subview` on just the part that they touch.

      nest [64] { ... = x[i0 + 128] }

    becomes

      %v = subview %x from [128]
      nest [64] { ... = v[i0] }
  }];
}

//===----------------------------------------------------------------------===//
// CPU
//===----------------------------------------------------------------------===//

def PackOperands : Pass<"pack-operands", "mlir::ModuleOp"> {
  let summary = "Computes once what a contraction would compute for each panel";
  let description = [{
    The operand that its tiles broadcast gets a nest and a buffer of its own,
    with the terms innermost. For windows that is the padded image, and an image
    that has its channels last needs no copy.

      nest [M, N, K] { y = sum over k of gelu(x[m, k]) * w[k, n] }

    becomes

      nest [M, K] { t = gelu(x) }
      nest [M, N, K] { y = sum over k of t[m, k] * w[k, n] }
  }];
}

def Winograd : Pass<"winograd", "mlir::ModuleOp"> {
  let summary = "Turns 3x3 convolutions by constants into smaller matrix products";
  let description = [{
    It takes patches of 2x2 or 4x4 pixels, where that is estimated to be faster.

      nest { y = sum over taps and channels of x * w }

    becomes

      nest { u = transform(w) }  nest { v = transform(x) }
      nest { m = sum over channels of v * u }  nest { y = transform back(m) }

    If it is `guarded`, those go into one branch of an `if` and the old nest into the
    other. Nests before it look at the weights and at the image.
  }];
  let options = [
    Option<"guarded", "guarded", "bool", "false",
           "Keep the direct convolution, for the calls in which the two would differ">
  ];
}

def UngroupChannels : Pass<"ungroup-channels", "mlir::ModuleOp"> {
  let summary = "Lets vectors run across short groups of channels";
  let description = [{
    That is for a group norm with its channels last. What belongs to a group is
    spread over its channels, and a reduction takes each channel by itself first.

      nest [P, 8, 3] { s[g] = sum over p, c of x[24*p + 3*g + c] - m[g] }

    becomes

      nest [8, 3] { t[3*g + c] = m[g] }
      nest [P, 24] { u[k] = sum over p of x[24*p + k] - t[k] }
      nest [8, 3] { s[g] = sum over c of u[3*g + c] }
  }];
}

def SplitProducts : Pass<"split-products", "mlir::ModuleOp"> {
  let summary = "Shares out the terms of a product whose result has few tiles";
  let description = [{
    That is split-K, as for the gradient of a small weight over a large batch.

      nest [32, 32, 65536] { y[m, n] = sum over k of a[k, m] * b[k, n] }

    becomes

      nest [16, 32, 32, 4096] { p[i, m, n] = sum over k of a[4096*i + k, m] * ... }
      nest [16, 1024] { y = sum over i of p }
  }];
}

def SplitScans : Pass<"split-scans", "mlir::ModuleOp"> {
  let summary = "Shares out a few long scans, at the price of reading them twice";
  let description = [{
      nest [1048576] { y = running sum of x }

    becomes

      nest [64, 16384] { total[i] = sum of piece i }
      nest [64, 64] { start[i] = sum of the totals before i }
      nest [64, 16384] { y = start[i] + running sum of piece i }
  }];
}

def GroupSmallNests : Pass<"group-small-nests", "mlir::ModuleOp"> {
  let summary = "Gives a CPU's threads one small nest each";
  let description = [{
    That is for independent nests that are worth threads together but not alone,
    as in an optimiser's step.

      nest { a = f(x) }  nest { b = g(y) }

    becomes

      launch { nest { a = f(x) }  nest { b = g(y) } }
  }];
}

def InterleaveRows : Pass<"interleave-rows", "mlir::ModuleOp"> {
  let summary = "Reads four distant parts of a large matrix at once";
  let description = [{
    That is for a matrix that few vectors multiply, and that is no constant, so it
    cannot be packed. The hardware then prefetches in four places.

      nest [4096, K] { y[n] = x . w[n] }

    becomes

      nest [1024, K] { y[n] = x . w[n]  y[n + 1024] = x . w[n + 1024]  ... }
  }];
}

def JamRows : Pass<"jam-rows", "mlir::ModuleOp"> {
  let summary = "Lets four rows of a reduction over all pairs share their loads";
  let description = [{
    That is for what is no product, such as a matrix of distances.

      nest [400, N, K] { d[m, n] = sum over k of |a[m, k] - b[n, k]| }

    becomes

      nest [100, N, K] { d[m, n] = ...  d[m + 100, n] = ...  ... }
  }];
}

def ChooseTiles : Pass<"choose-tiles", "mlir::ModuleOp"> {
  let summary = "Records each product's register tile";
  let description = [{
    Packing lays out the operands for this tile, and the schedule is built around it.
    A tile that is already there is kept. Products by one weight get one width.

      nest [128, 768, 768] { a product }

    becomes

      nest [128, 768, 768] tile<axis = 1, lanes = 16, vectors = 3, rows = 8> { ... }
  }];
}

def PackPanels : Pass<"pack-panels", "mlir::ModuleOp"> {
  let summary = "Lays out the operands of fused contractions for their tiles";
  let description = [{
    A constant operand is copied into panels as wide as a tile, and an operand
    to broadcast is copied if its terms lie far apart.

      nest tile<lanes = 16, vectors = 3> { ... w[768*n + k] }

    becomes

      nest { p[panel, k, column] = w[768*(48*panel + column) + k] }
      nest tile<lanes = 16, vectors = 3> { ... p[n // 48, k, n % 48] }
  }];
}

def UnrollWindows : Pass<"unroll-windows", "mlir::ModuleOp"> {
  let summary = "Spells out the taps of small poolings and depthwise convolutions";
  let description = [{
    What is left is pointwise, and its loops can be split where the padding ends.
    Larger windows that no tile takes get a padded copy of their image.

      nest [N, 3] { y[i0] = max over i1 of x[i0 + i1] }

    becomes

      nest [N] { y[i0] = max(x[i0], x[i0 + 1], x[i0 + 2]) }
  }];
}

def UnrollAxes : Pass<"unroll-axes", "mlir::ModuleOp"> {
  let summary = "Spells out inner axes that are far shorter than a vector";
  let description = [{
    Vectors then run across the pixels, points or pairs. Each field is shuffled
    out of one load, and the stores are shuffled into one.

      nest [N, 2] { y[2*i0 + i1] = x[2*i0 + i1] * s[i1] }

    becomes

      nest [N] { y[2*i0] = x[2*i0] * s[0]  y[2*i0 + 1] = x[2*i0 + 1] * s[1] }
  }];
}

//===----------------------------------------------------------------------===//
// GPU
//===----------------------------------------------------------------------===//

def PackFactors : Pass<"pack-factors", "mlir::ModuleOp"> {
  let summary = "Lays out the factors of products for a GPU's tensor cores";
  let description = [{
    They are read in aligned chunks of 16 bytes along the innermost term. One that
    does not lie so is copied first: for a convolution, that is the padded image
    with its channels last. Matrices that cuBLAS would take as they are stay.

      nest [M, N, K] { ... w[N*k + n] }

    becomes

      nest [N, K] { t[K*n + k] = w[N*k + n] }
      nest [M, N, K] { ... t[K*n + k] }
  }];
}

def CallBlas : Pass<"call-blas", "mlir::ModuleOp"> {
  let summary = "Turns contractions of floats into calls of `gemm`";
  let description = [{
    Operands that are not plain matrices are computed first. Products with a
    few vectors, those that are ready for tensor cores, and depthwise convolutions
    stay nests. After fusion it takes the large ones from the tensor cores too,
    unless their epilogue is worth more.

      nest [M, N, K] { y = relu(sum over k of x * w) }

    becomes

      call "gemm" [1, M, N, K] %x, %w to %t
      nest [M, N] { y = relu(t) }
  }];
  let options = [Option<"afterFusion", "after-fusion", "bool", "false",
                        "Choose between cuBLAS and our own tiles">];
}

def UnrollRows : Pass<"unroll-rows", "mlir::ModuleOp"> {
  let summary = "Gives each of a product's few rows a sum of its own";
  let description = [{
    The sums share their load of the matrix. So do the terms that one byte of it holds.

      nest [2, N, K] { y[m, n] = x[m] . w[n] }

    becomes

      nest [N, K] { y[0, n] = x[0] . w[n]  y[1, n] = x[1] . w[n] }
  }];
}

def CoarsenWindows : Pass<"coarsen-windows", "mlir::func::FuncOp"> {
  let summary = "Gives each thread of a GPU several windows that overlap";
  let description = [{
    A thread with one window of a depthwise convolution or a pooling spends its
    time on loads and their addresses. This copies the body for some rows of
    windows, one below another, which then share most of their loads.

      nest [H, W, 3, 3] { y[h, w] = ... }

    becomes

      nest [H // 8, W, 3, 3] { y[8*h, w] = ...  y[8*h + 1, w] = ...  ... }
  }];
}

def VersionShortAxes : Pass<"version-short-axes", "mlir::ModuleOp"> {
  let summary = "Copies a CPU's reductions for when a symbolic axis fits one register";
  let description = [{
    The schedule for a typical size takes several registers at once, and would mask
    most of them. `Version.h` has the attribute.

      nest [s0, s1] { a sum }

    becomes

      nest [s0, min(s1, 8)] attributes {kernel.runs = s1 <= 8} { ... }
      nest [s0, s1] attributes {kernel.runs = s1 > 8} { ... }
  }];
}

def AddVersions : Pass<"add-versions", "mlir::func::FuncOp"> {
  let summary = "Copies a GPU's nests for short and for long symbolic rows";
  let description = [{
    Each copy says in which calls it runs, and which length its schedule is for.
    `Version.h` has the attributes.

      nest [8, s] { a softmax }

    becomes

      nest [8, s] attributes {kernel.runs = s <= 2048, kernel.typical = 256} { ... }
      nest [8, s] attributes {kernel.runs = s > 2048, kernel.typical = 4096} { ... }
  }];
}

def DeferChecks : Pass<"defer-checks", "mlir::ModuleOp"> {
  let summary = "Lets a GPU go on past checks, and report them in one launch";
  let description = [{
    It marks checks as `deferred`, and gathers them at the first place where all
    their operands are ready. None passes a step at which the host reads a value.
    An assertion that may be about a size is not deferred, since the steps after
    it rely on it.

      nest { a }  check %a  nest { b }  check %b

    becomes

      nest { a }  nest { b }  check %a {deferred}  check %b {deferred}
  }];
}

def GroupLaunches : Pass<"group-launches", "mlir::ModuleOp"> {
  let summary = "Puts scheduled nests that a GPU can run at once into one `launch`";
  let description = [{
    A nest moves up to the earliest launch that it does not depend on and that
    suits it, as the products for queries, keys and values do. A small nest whose
    results only a launch of matrix-vector products reads, such as a norm, becomes
    its prologue. It runs before plan-memory, since it changes lifetimes.

      nest { n = norm(x) }  nest { q = wq . n }  nest { k = wk . n }

    becomes

      launch prologue { nest { n = norm(x) }  nest { q = wq . n }  nest { k = wk . n } }
  }];
}

def VersionTiles : Pass<"version-tiles", "mlir::func::FuncOp"> {
  let summary = "Copies a product on tensor cores for few, some and many symbolic rows";
  let description = [{
    Each copy has the tile for its range, and runs only in those calls. A launch is
    copied as a whole.

      nest [s, N, K] schedule #kernel.gpu_tensor_core<rows = 64, ...>

    becomes

      nest [s, N, K] schedule #kernel.gpu_tensor_core<rows = 16, ...> runs if s < 49
      nest [s, N, K] schedule #kernel.gpu_tensor_core<rows = 128, ...> runs if s >= 49
  }];
}
