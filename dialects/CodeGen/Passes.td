//===- Passes.td - From kernels to the LLVM dialect --------*- tablegen -*-===//
//
// The examples are abridged: `...` stands for what is left out.
//
//===----------------------------------------------------------------------===//

include "mlir/Pass/PassBase.td"

def EmitCpu : Pass<"emit-cpu", "mlir::ModuleOp"> {
  let summary = "Writes scheduled kernels as loops over the CPU's vectors";
  let description = [{
    Needs a schedule on every nest, and a place for every buffer. Each distinct
    kernel becomes a function `(buffers, firstTask, endTask)`, and the program a
    function that calls them or hands them to the runtime's threads.

    Before:

        kernel.nest [64] ... {
          %0 = kernel.load %x[i0]
          %1 = prims.elementwise neg(%0)
          kernel.store %1, %y[i0]
        }

    After:

        llvm.func @program(%slots, %workspace, %call) -> i32 {
          llvm.call @kernel_pointwise_neg_f32_64(%buffers, %c0, %c1)
        }
        llvm.func internal @kernel_pointwise_neg_f32_64(%buffers, %first, %end) {
          scf.for %step = ... {
            %0 = llvm.load ... -> vector<16xf32>
            %1 = arith.negf %0 : vector<16xf32>
            llvm.store %1, ...
          }
        }
  }];
}

def EmitCuda : Pass<"emit-cuda", "mlir::ModuleOp"> {
  let summary = "Writes scheduled kernels as device code, and their launches";
  let description = [{
    Needs what `emit-cpu` does. Each distinct kernel becomes a function in
    `gpu.module @device`, which the runtime knows by its place there.

    Before:

        kernel.nest [4096] ... {
          %0 = kernel.load %x[i0]
          %1 = prims.elementwise neg(%0)
          kernel.store %1, %y[i0]
        }

    After:

        gpu.module @device {
          llvm.func @kernel_pointwise_neg_f32_4096(%x, %y) attributes {nvvm.kernel} {
            %thread = nvvm.read.ptx.sreg.tid.x
            %0 = llvm.load ... -> vector<4xf32>
            %1 = arith.negf %0 : vector<4xf32>
            llvm.store %1, ...
          }
        }
        llvm.func @program(%slots, %workspace, %call) -> i32 {
          llvm.call @thunderc_rt_cuda_launch(%call, %c0, %blocks, %threads, ...)
        }
  }];
}

def LowerLoops : Pass<"lower-loops", "mlir::ModuleOp"> {
  let summary = "Converts scf, vector, math and arith to the LLVM dialect";
  let description = [{
    Takes what either emitter leaves. Ops of the gpu and NVVM dialects stay.

    Before:

        scf.for %i = %begin to %end step %c1 : i64 { ... }

    After:

          llvm.br ^head(%begin : i64)
        ^head(%i: i64):
          %more = llvm.icmp "slt" %i, %end : i64
          llvm.cond_br %more, ^body, ^exit
  }];
  let dependentDialects = ["mlir::cf::ControlFlowDialect",
                           "mlir::LLVM::LLVMDialect"];
}
