// The tail of 6 lanes leaves the second register of 16 empty, and the test of the buffer's end is the
// same in all lanes. LLVM 22 would load that register with no mask, from past the end of x.
// RUN: thunderc %s --cpu x86-64-v3 -o %t.so
// RUN: %root/scripts/guard-pages thunderc-run %t.so --random --quiet 2>&1 | FileCheck %s
// CHECK: 1 call(s), 0 fault(s)

module attributes {
  kernel.target = #kernel.cpu<isa = avx2, l1_bytes = 32768, l2_bytes = 524288, streaming_bytes = 16777216>, thunderc.level = "kernels", thunderc.target = "x86-64-v3"} {
  func.func @program(%x: !kernel.buffer<f32[1536]>, %y: !kernel.buffer<f32[384]>) attributes {
      entry.signature = #entry.signature<"main" tuple(tensor slot 0 name "x") -> tensor slot 1
                                         inputs(<f32[1536][1]>) outputs(<f32[384][1]>)>} {
    kernel.nest [4, 16, 6] schedule #kernel.cpu_transpose<axis = 1, lanes = 16, tile_axis = 2, strip_squares = 1, task_rows = 128> {
      %0 = kernel.load %x[512*i0 + 32*i1 + i2] : <f32[1536]> -> <f32[]>
      %1 = kernel.non_negative [2 - i0] -> <b8[]>
      %2 = prims.full 0.0 : f64 -> <f32[]>
      %3 = prims.elementwise where(%1, %0, %2) : !prims.tensor<b8[]>, !prims.tensor<f32[]>, !prims.tensor<f32[]> -> <f32[]>
      kernel.store %3, %y[96*i0 + i1 + 16*i2] : <f32[]>, <f32[384]>
    }
    return
  }
}
