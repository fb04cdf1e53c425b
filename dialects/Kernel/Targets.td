//===- Targets.td - What schedules know about the target ---*- tablegen -*-===//
//
// One of these is the module's `kernel.target`. Without it, the target is an
// AVX-512 server core.
//
//===----------------------------------------------------------------------===//

def Cpu : Kernel_Attr<"Cpu", "cpu"> {
  let summary = "One kind of CPU";
  let description = [{
    - `features`: extensions beyond `isa` that are worth using, by LLVM's names.
    - `l1_bytes`, `l2_bytes`: the caches of one core.
    - `streaming_bytes`: how much a kernel can touch before stores that bypass the
      caches become the faster kind.
    - `prefetch_elements`: how far ahead of a stream of loads to fetch.
    - `chains`: how many registers have to go through a polynomial together to
      hide its latency.
  }];
  let parameters = (ins EnumParameter<Isa>:$isa,
                        OptionalParameter<"::mlir::ArrayAttr">:$features,
                        "int64_t":$l1_bytes, "int64_t":$l2_bytes,
                        "int64_t":$streaming_bytes,
                        IntField<"512">:$prefetch_elements, IntField<"4">:$chains);
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getVectorBytes() const;
    int64_t getVectorRegisters() const;
    bool hasFma() const;
    bool hasFeature(StringRef name) const;
  }];
}

def Gpu : Kernel_Attr<"Gpu", "gpu"> {
  let summary = "A range of NVIDIA's GPUs";
  let description = [{
    - `oldest`, `newest`: those that get a cubin, as in 80 for sm_80.
    - `multiprocessors`: how many to keep busy.
    - `tf32_products`, `tf32_convolutions`: whether their f32 factors may be
      rounded to TF32.
  }];
  let parameters = (ins "int64_t":$oldest, "int64_t":$newest,
                        IntField<"GpuAttr::defaultMultiprocessors">:$multiprocessors,
                        Flag:$tf32_products, Flag:$tf32_convolutions);
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// An H100's, for which the schedules were tuned.
    static constexpr int64_t defaultMultiprocessors = 132;

    /// About the threads that run at once when the multiprocessors are half full.
    int64_t getBusyThreads() const;
    bool hasTensorCores() const;
  }];
}
