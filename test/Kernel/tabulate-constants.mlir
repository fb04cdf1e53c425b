// RUN: thunderc-opt %s --mark-constants --tabulate-constants | FileCheck %s

// A table for every value of the symbol would be far larger than the weight.
// RUN: sed 's/(0, 7)/(0, 4000)/g' %s | thunderc-opt --mark-constants --tabulate-constants | not grep 'alloc constant'

!f = !prims.tensor<f32[]>

func.func @program(%key: !kernel.buffer<i64[1]>, %y: !kernel.buffer<f32[64]>) {
  %w = kernel.weight "w" : !kernel.buffer<f32[512]>
  // CHECK: %[[TABLE:.*]] = kernel.alloc constant : <f32[512]>
  %t = kernel.alloc : !kernel.buffer<f32[64]>
  kernel.bind %key to <[s2000000(0, 7)]> : !kernel.buffer<i64[1]>
  // CHECK: prims.elementwise exp
  // CHECK-NEXT: kernel.store %{{.*}}, %[[TABLE]]
  kernel.nest [64] {
    %0 = kernel.load %w[64*s2000000(0, 7) + i0] : <f32[512]> -> <f32[]>
    %1 = prims.elementwise exp(%0) : !f -> <f32[]>
    kernel.store %1, %t[i0] : <f32[]>, <f32[64]>
  }
  // CHECK: kernel.load %[[TABLE]][64*s2000000(0, 7) + i0]
  kernel.nest [64] {
    %0 = kernel.load %t[i0] : <f32[64]> -> <f32[]>
    %1 = kernel.load %y[i0] : <f32[64]> -> <f32[]>
    %2 = prims.elementwise add(%0, %1) : !f, !f -> <f32[]>
    kernel.store %2, %y[i0] : <f32[]>, <f32[64]>
  }
  return
}
