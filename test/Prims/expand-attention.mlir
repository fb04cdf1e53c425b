// RUN: thunderc-opt %s --expand-attention | FileCheck %s

!rows = !prims.tensor<bf16[2, 5, 16]>
!keys = !prims.tensor<bf16[2, 7, 16]>
!mask = !prims.tensor<bool[2, 5, 7]>

// CHECK-LABEL: func @masked
// CHECK: prims.dot {{.*}} over [3] of product {{.*}} -> <f32[2, 5, 7]>
// CHECK: prims.full 2.500000e-01
// CHECK: prims.elementwise add
// CHECK: prims.reduce amax
// CHECK: prims.reduce sum
// CHECK: prims.dot {{.*}} over [3] of product {{.*}} -> <f32[2, 5, 16]>
// CHECK-NEXT: convert_element_type {{.*}} -> <bf16[2, 5, 16]>
func.func @masked(%q: !rows, %k: !keys, %m: !mask) -> !rows {
  %0 = prims.attention %q, %k, %k mask %m {safe} : !rows, !keys, !keys, !mask -> !rows
  return %0 : !rows
}
