// RUN: thunderc-opt %s --fold-constants | FileCheck %s

!b = !kernel.buffer<i64[100]>
!flag = !kernel.buffer<b8[1]>
!huge = !kernel.buffer<i64[100000000]>
!i = !prims.tensor<i64[]>

// CHECK-LABEL: func.func @program(
// CHECK: %[[HOLDS:.*]] = kernel.packed at 2048
// CHECK: %[[W:.*]] = kernel.packed at 1024
// Equal constants are stored once.
// CHECK-COUNT-2: kernel.packed at 0
// CHECK-NOT: kernel.weight
// CHECK-COUNT-2: kernel.argsort %{{.*}} to %arg0
// A buffer that a call writes to as well is no constant.
// CHECK: kernel.argsort %[[W]] to %[[MIXED:.*]] length
// CHECK-NEXT: kernel.argsort %arg0 to %[[MIXED]]
// Nor is a broadcast, or what depends on a symbolic size.
// CHECK: kernel.nest [100000000]
// CHECK: kernel.load %[[W]][s0]
// CHECK: kernel.check %[[HOLDS]]

// CHECK: module @prepare
// CHECK-SAME: name = "w"
// CHECK-SAME: view_of = 0
// CHECK: kernel.argsort %arg0 to %[[INNER:.*]] length
// CHECK-NEXT: kernel.argsort %[[INNER]] to %arg2
// CHECK-NEXT: return
module {
  func.func @program(%x: !b) {
    %w = kernel.weight "w" : !b
    %holds = kernel.weight "holds" : !flag
    %once = kernel.alloc : !b
    %twice = kernel.alloc : !b
    %again = kernel.alloc : !b
    %mixed = kernel.alloc : !b
    %spread = kernel.alloc : !huge
    %picked = kernel.alloc : !b
    kernel.argsort %w to %once length <[100]> count <[100]> : !b, !b
    kernel.argsort %once to %twice length <[100]> count <[100]> : !b, !b
    kernel.argsort %once to %again length <[100]> count <[100]> : !b, !b
    kernel.argsort %twice to %x length <[100]> count <[100]> : !b, !b
    kernel.argsort %again to %x length <[100]> count <[100]> : !b, !b
    kernel.argsort %w to %mixed length <[100]> count <[100]> : !b, !b
    kernel.argsort %x to %mixed length <[100]> count <[100]> : !b, !b
    kernel.nest [100000000] {
      %0 = kernel.load %w[0] : !b -> !i
      kernel.store %0, %spread[i0] : !i, !huge
    }
    kernel.nest [100] {
      %0 = kernel.load %w[s0] : !b -> !i
      kernel.store %0, %picked[i0] : !i, !b
    }
    kernel.check %holds else assertion "no"(%w) : !flag, !b
    return
  }
}
