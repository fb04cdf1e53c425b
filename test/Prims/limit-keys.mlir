// RUN: thunderc-opt %s --limit-keys | FileCheck %s
// RUN: thunderc-opt %s --limit-keys=min-keys=512 | not grep limit

// The bound is a new argument, which only what is written can raise.
// CHECK-LABEL: @program(
// CHECK-SAME: %arg3: !prims.tensor<f32[]>
// CHECK: %[[NEW:.*]] = prims.elementwise abs(%arg1)
// CHECK: prims.reduce amax %[[NEW]]
// CHECK-NOT: abs(%arg0)
// CHECK: %[[ALL:.*]] = prims.iota <[] -> [256]>
// CHECK: %[[LIMIT:.*]] = prims.elementwise where(%{{.*}}, %{{.*}}, %[[ALL]])
// CHECK: prims.attention {{.*}} limit %[[LIMIT]]
// CHECK: prims.commit {{.*}} to %arg3
// CHECK-LABEL: @initialize() -> (!prims.tensor<f32[256, 8]>, !prims.tensor<f32[]>)
// CHECK-LABEL: @measure(
// CHECK: abs(%arg0)
// CHECK: prims.commit {{.*}} to %arg1

module attributes {thunderc.level = "simplified"} {
  func.func @program(%arg0: !prims.tensor<f32[256, 8]>, %arg1: !prims.tensor<f32[1, 8]>, %arg2: !prims.tensor<b8[1, 256]>) -> !prims.tensor<f32[1, 8]> attributes {entry.signature = #entry.signature<"main" tuple(tensor slot 1 name "q", tensor slot 2 name "m") -> tensor slot 3 state(tensor slot 0 name "b_k" key "k") inputs(<f32[256, 8][8, 1]> is written, <f32[1, 8][8, 1]>, <b8[1, 256][256, 1]>) outputs(<f32[1, 8][8, 1]>)>} {
    %0 = prims.full 0 : i64 -> <i64[1, 8]>
    %1 = prims.iota <[1, 8] -> [i1]> -> <i64[1, 8]>
    %2 = prims.scatter %arg1 into %arg0[%0, %1] : !prims.tensor<f32[256, 8]>, !prims.tensor<f32[1, 8]>, !prims.tensor<i64[1, 8]>, !prims.tensor<i64[1, 8]> -> <f32[256, 8]>
    %3 = prims.attention %arg1, %2, %2 mask %arg2 {safe} : <f32[1, 8]>, <f32[256, 8]>, <f32[256, 8]>, !prims.tensor<b8[1, 256]> -> <f32[1, 8]>
    prims.commit %2 to %arg0 : !prims.tensor<f32[256, 8]>, !prims.tensor<f32[256, 8]>
    return %3 : !prims.tensor<f32[1, 8]>
  }
  func.func @initialize() -> !prims.tensor<f32[256, 8]> attributes {entry.signature = #entry.signature<"" tuple -> dict(tensor slot 0 name "k") outputs(<f32[256, 8][8, 1]>)>} {
    %0 = prims.full 0.000000e+00 : f64 -> <f32[256, 8]>
    return %0 : !prims.tensor<f32[256, 8]>
  }
}
