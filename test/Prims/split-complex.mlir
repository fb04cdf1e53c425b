// RUN: thunderc-opt %s --split-input-file --split-complex --verify-diagnostics | FileCheck %s --implicit-check-not=c64 --implicit-check-not=c128

!z = !prims.tensor<c64[4, 3][1, 4]>

// The parts of arguments and results lie along a last dimension.
// CHECK-LABEL: @boundary
// CHECK-SAME:  (%[[Z:.*]]: !prims.tensor<f32[4, 3, 2][2, 8, 1]>) -> !prims.tensor<f32[4, 3, 2][2, 8, 1]>
// CHECK:       %[[RE:.*]] = prims.reindex %[[Z]] {{.*}}[i0, i1, 0]
// CHECK:       %[[IM:.*]] = prims.reindex %[[Z]] {{.*}}[i0, i1, 1]
// CHECK:       neg(%[[RE]])
// CHECK:       neg(%[[IM]])
// CHECK:       %[[WRITTEN:.*]] = prims.cat {{.*}} along 2
// CHECK:       prims.commit %[[WRITTEN]] to %[[Z]]
func.func @boundary(%z: !z) -> !z {
  %0 = prims.elementwise neg(%z) : !z -> !z
  prims.commit %0 to %z : !z, !z
  return %0 : !z
}

// -----

!x = !prims.tensor<f64[8]>
!z = !prims.tensor<c128[8]>
!scalar = !prims.tensor<c128[]>

// An op that moves or adds elements is applied to each part.
// CHECK-LABEL: @linear
// CHECK-SAME:  (%[[RE:.*]]: !prims.tensor<f64[8]>, %[[IM:.*]]: !prims.tensor<f64[8]>)
// CHECK:       %[[A:.*]] = prims.flip %[[RE]]
// CHECK:       %[[B:.*]] = prims.flip %[[IM]]
// CHECK:       prims.reduce sum %[[A]]
// CHECK:       %[[SUM:.*]] = prims.reduce sum %[[B]]
// CHECK:       return %[[SUM]]
func.func @linear(%re: !x, %im: !x) -> !prims.tensor<f64[]> {
  %0 = prims.elementwise complex(%re, %im) : !x, !x -> !z
  %1 = prims.flip %0 [0] : !z -> !z
  %2 = prims.reduce sum %1 over [0] : !z -> !scalar
  %3 = prims.elementwise imag(%2) : !scalar -> !prims.tensor<f64[]>
  return %3 : !prims.tensor<f64[]>
}

// CHECK-LABEL:   @dot
// CHECK-COUNT-4: prims.dot
func.func @dot(%a: !z, %b: !z) -> !scalar {
  %0 = prims.dot %a, %b over [0] : !z, !z -> !scalar
  return %0 : !scalar
}

// CHECK-LABEL: @as_strided
// CHECK:       prims.as_strided %arg0 <[6, 1]> offset <[2]> {{.*}}f64[2, 2]
func.func @as_strided(%z: !z) -> !prims.tensor<c128[2]> {
  %0 = prims.as_strided %z <[3]> offset <[1]> : !z -> !prims.tensor<c128[2]>
  return %0 : !prims.tensor<c128[2]>
}

// -----

!z = !prims.tensor<c64[8]>

func.func @too_early(%a: !z, %b: !z) {
  // expected-error @below {{split-complex has to follow functionalize}}
  prims.copy_ %a to %b : !z, !z
  return
}

// -----

func.func @product(%z: !prims.tensor<c64[3]>) -> !prims.tensor<c64[]> {
  // expected-error @below {{combining complex numbers by multiplication is not supported here}}
  %0 = prims.reduce prod %z over [0] : !prims.tensor<c64[3]> -> !prims.tensor<c64[]>
  return %0 : !prims.tensor<c64[]>
}
