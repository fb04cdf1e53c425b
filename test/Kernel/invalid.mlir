// RUN: thunderc-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !kernel.buffer<f32[8]>) {
  // expected-error @+1 {{needs fewer than 64 axes, none of them empty}}
  kernel.nest [0] {
  }
  return
}

// -----

func.func @f(%x: !kernel.buffer<f32[8]>) {
  // expected-error @+1 {{cuts an axis that it cannot}}
  kernel.nest [2, 4] cut 2 {
  }
  return
}

// -----

func.func @f(%x: !kernel.buffer<f32[8]>) {
  kernel.nest [8] {
    // expected-error @+1 {{is not scalar code}}
    %0 = prims.full 1.0 -> <f32[8]>
  }
  return
}

// -----

func.func @f(%x: !kernel.buffer<f32[8]>) {
  kernel.nest [8] {
    // expected-error @+1 {{names a variable that is not in scope}}
    %0 = kernel.load %x[i1] : <f32[8]> -> <f32[]>
  }
  return
}

// -----

func.func @f(%x: !kernel.buffer<f32[8]>) {
  kernel.nest [8] {
    // expected-error @+1 {{has dtypes that do not match}}
    %0 = kernel.load %x[i0] : <f32[8]> -> <f64[]>
  }
  return
}

// -----

// expected-error @+1 {{a buffer has one dimension of real elements}}
func.func private @f(!kernel.buffer<f32[2, 2]>)

// -----

func.func @f() {
  // expected-error @+1 {{has a type that its values do not fill}}
  %0 = kernel.data array<i64: 1, 2> -> <i64[3]>
  return
}

// -----

func.func @f(%x: !kernel.buffer<f32[1]>) {
  // expected-error @+1 {{has buffers, sizes or parameters that its routine does not take}}
  kernel.call "gemm" <[1]> %x to %x with <[1]> : !kernel.buffer<f32[1]> to !kernel.buffer<f32[1]>
  return
}

// -----

func.func @f(%x: !kernel.buffer<f32[1]>) {
  // expected-error @+1 {{names no known routine}}
  kernel.call "shuffle" <[1]> %x to %x with <[1]> : !kernel.buffer<f32[1]> to !kernel.buffer<f32[1]>
  return
}
