// RUN: thunderc-opt %s --mark-constants --fold-constants | FileCheck %s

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
// CHECK-COUNT-2: kernel.call "sort" {{.*}} %{{.*}} to %arg0
// A buffer that a call writes to as well is no constant.
// CHECK: kernel.call "sort" {{.*}} %[[W]] to %[[MIXED:.*]] with
// CHECK-NEXT: kernel.call "sort" {{.*}} %arg0 to %[[MIXED]]
// Nor is a broadcast, or what depends on a symbolic size.
// CHECK: kernel.nest [100000000]
// CHECK: kernel.load %[[W]][s0]
// CHECK: kernel.check %[[HOLDS]]

// CHECK: module @prepare
// CHECK-NEXT: name "w"
// CHECK-SAME: view_of 0
// CHECK: kernel.call "sort" {{.*}} %arg0 to %[[INNER:.*]] with
// CHECK-NEXT: kernel.call "sort" {{.*}} %[[INNER]] to %arg2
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
    kernel.call "sort" <[100]> %w to %once with <[100]> : !b to !b
    kernel.call "sort" <[100]> %once to %twice with <[100]> : !b to !b
    kernel.call "sort" <[100]> %once to %again with <[100]> : !b to !b
    kernel.call "sort" <[100]> %twice to %x with <[100]> : !b to !b
    kernel.call "sort" <[100]> %again to %x with <[100]> : !b to !b
    kernel.call "sort" <[100]> %w to %mixed with <[100]> : !b to !b
    kernel.call "sort" <[100]> %x to %mixed with <[100]> : !b to !b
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
