// RUN: thunderc-opt %s --mark-constants --choose-tiles --pack-panels | FileCheck %s

!x = !kernel.buffer<f32[4096]>
!w = !kernel.buffer<bf16[12800]>
!y = !kernel.buffer<f32[3200]>
!f = !prims.tensor<f32[]>
!h = !prims.tensor<bf16[]>

// A weight stays narrow, and its last panel is filled up.
// CHECK: %[[PANELS:.*]] = kernel.alloc constant : <bf16[16384]>
// CHECK: kernel.store %{{.*}}, %[[PANELS]]
// CHECK: kernel.nest [32, 100, 128]
// CHECK: kernel.load %[[PANELS]][32*i2 + 4096*floordiv(i1, 32) + mod(i1, 32)]
// An argument is left to be staged by the tasks that use it.
// CHECK: kernel.nest [32, 100, 128]
// CHECK: kernel.load %arg1[128*i1 + i2]
func.func @program(%x: !x, %argument: !w, %y: !y, %z: !y) {
  %weight = kernel.weight "w" : !w
  kernel.nest [32, 100, 128] {
    %0 = kernel.load %x[128*i0 + i2] : !x -> !f
    %1 = kernel.load %weight[128*i1 + i2] : !w -> !h
    %2 = prims.convert_element_type %1 : !h -> !f
    %3 = kernel.reduce sum %0 * %2 over [2] : !f, !f -> !f
    kernel.store %3, %y[100*i0 + i1] : !f, !y
  }
  kernel.nest [32, 100, 128] {
    %0 = kernel.load %x[128*i0 + i2] : !x -> !f
    %1 = kernel.load %argument[128*i1 + i2] : !w -> !h
    %2 = prims.convert_element_type %1 : !h -> !f
    %3 = kernel.reduce sum %0 * %2 over [2] : !f, !f -> !f
    kernel.store %3, %z[100*i0 + i1] : !f, !y
  }
  return
}

// One row waits for memory, so its weight goes to four sections.
// CHECK-LABEL: @decode
// CHECK: kernel.nest [768, 128]
// CHECK: kernel.load %{{.*}}24576*mod(i1, 4)
func.func @decode(%x: !x, %y: !y) {
  %weight = kernel.weight "v" : !kernel.buffer<f32[98304]>
  kernel.nest [768, 128] {
    %0 = kernel.load %x[i1] : !x -> !f
    %1 = kernel.load %weight[128*i0 + i1] : !kernel.buffer<f32[98304]> -> !f
    %2 = kernel.reduce sum %0 * %1 over [1] : !f, !f -> !f
    kernel.store %2, %y[i0] : !f, !y
  }
  return
}
