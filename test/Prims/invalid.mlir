// RUN: thunderc-opt %s --split-input-file --verify-diagnostics

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{expected the result type}}
  %0 = prims.clone %f : !prims.tensor<f32[2, 3]> -> <f32[3, 2]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{unknown dtype 'f33'}}
  %0 = prims.clone %f : !prims.tensor<f32[2, 3]> -> <f33[2, 3]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{negative dimension in the sizes [-1]}}
  %0 = prims.full 1.0 -> <f32[-1]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{storage size overflows}}
  %0 = prims.full 1.0 -> <f32[4294967296, 4294967296]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{mismatch in length of the strides [1] and the sizes [2, 3]}}
  %0 = prims.empty_strided <[1]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{negative strides are not supported}}
  %0 = prims.empty_strided <[1, -1]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the value is not one of torch.uint8}}
  %0 = prims.full 256 -> <u8[]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{2 values do not fill the shape [2, 3]}}
  %0 = prims.constant array<i64: 1, 2> -> !prims.tensor<i64[2, 3]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{iota takes one expression}}
  %0 = prims.iota <[2, 3] -> [i0, i1]> -> !prims.tensor<i64[2, 3]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{'i2' is not in scope}}
  %0 = prims.iota <[2, 3] -> [i2]> -> !prims.tensor<i64[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{unknown prim 'frob'}}
  %0 = prims.elementwise frob(%f) : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{add takes 2 operands, but got 1}}
  %0 = prims.elementwise add(%f) : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%i: !prims.tensor<i64[2, 3]>) {
  // expected-error @+1 {{exp is not supported for dtype torch.int64}}
  %0 = prims.elementwise exp(%i) : !prims.tensor<i64[2, 3]> -> !prims.tensor<i64[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>, %i: !prims.tensor<i64[2, 3]>) {
  // expected-error @+1 {{expected both operands to have dtype torch.int64, but got torch.float32}}
  %0 = prims.elementwise add(%f, %i) : !prims.tensor<f32[2, 3]>, !prims.tensor<i64[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>, %s: !prims.tensor<f32[]>) {
  // expected-error @+1 {{expected both operands to have shape [], but got [2, 3]}}
  %0 = prims.elementwise add(%f, %s) : !prims.tensor<f32[2, 3]>, !prims.tensor<f32[]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{cannot view torch.float32 as torch.int64}}
  %0 = prims.bitcast %f : !prims.tensor<f32[2, 3]> -> !prims.tensor<i64[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{required rank 4 or 5 tensor to use channels_last}}
  %0 = prims.layout %f channels_last : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{the rule needs a model of the same shape}}
  %0 = prims.layout %f preserve : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>, %s: !prims.tensor<f32[]>) {
  // expected-error @+1 {{a model has more dimensions than the result}}
  %0 = prims.layout %s elementwise like %f : !prims.tensor<f32[]>, !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{the broadcast dimensions [1, 0] must be ascending}}
  %0 = prims.broadcast_in_dim %f [1, 0] : !prims.tensor<f32[2, 3]> -> <f32[3, 2]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{size 3 must match size 4 at non-singleton dimension 1}}
  %0 = prims.broadcast_in_dim %f [0, 1] : !prims.tensor<f32[2, 3]> -> <f32[2, 4]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{shape [5] is invalid for input of size 6}}
  %0 = prims.reshape %f either : !prims.tensor<f32[2, 3]> -> <f32[5]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{dimension 0 appears multiple times in [0, 0]}}
  %0 = prims.transpose %f [0, 0] : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{expected a place in the permutation for each of 2 dimensions, but got 1}}
  %0 = prims.transpose %f [0] : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{cannot squeeze dimension 1, whose size is 3}}
  %0 = prims.squeeze %f [1] : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{slice step must be positive, but got 0}}
  %0 = prims.slice %f <[0, 0]> to <[2, 3]> step <[1, 0]> : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{the slice 0:4 is out of range for a dimension of size 3}}
  %0 = prims.slice %f <[0, 0]> to <[2, 4]> step <[1, 1]> : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{invalid storage offset [-1]}}
  %0 = prims.as_strided %f <[3, 1]> offset <[-1]> : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{dimension 2 is out of range for a tensor of 2 dimensions}}
  %0 = prims.flip %f [2] : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>, %s: !prims.tensor<f32[]>) {
  // expected-error @+1 {{tensor 0 has shape [2, 3] and tensor 1 has []}}
  %0 = prims.cat %f, %s along 0 : !prims.tensor<f32[2, 3]>, !prims.tensor<f32[]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>, %s: !prims.tensor<f32[]>) {
  // expected-error @+1 {{interior padding -1 is negative}}
  %0 = prims.pad %f with %s low <[0, 0]> high <[0, 0]> interior <[0, -1]> : !prims.tensor<f32[2, 3]>, !prims.tensor<f32[]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>, %s: !prims.tensor<f32[]>) {
  // expected-error @+1 {{the padding is too large}}
  %0 = prims.pad %f with %s low <[0, 0]> high <[0, 0]> interior <[0, 9000000000000000000]> : !prims.tensor<f32[2, 3]>, !prims.tensor<f32[]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>, %i: !prims.tensor<i64[2, 3]>) {
  // expected-error @+1 {{expected an index for each of 2 dimensions, but got 1}}
  %0 = prims.gather %f[%i] : !prims.tensor<f32[2, 3]>, !prims.tensor<i64[2, 3]> -> !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  // expected-error @+1 {{the reduced dimensions [1, 0] must be ascending}}
  %0 = prims.reduce sum %f over [1, 0] : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[]>
  return
}

// -----

func.func @f(%none: !prims.tensor<f32[0]>) {
  // expected-error @+1 {{amax: expected reduction dim 0 to have non-zero size}}
  %0 = prims.reduce amax %none over [0] : !prims.tensor<f32[0]> -> !prims.tensor<f32[]>
  return
}

// -----

func.func @f(%x: !prims.tensor<u8[3]>) {
  // expected-error @+1 {{the keys must be signed integers}}
  %0 = prims.argsort %x : !prims.tensor<u8[3]> -> <i64[3]>
  return
}

// -----

func.func @f(%i: !prims.tensor<i64[2, 3]>) {
  // expected-error @+1 {{selected index k out of range}}
  %0 = prims.argsort %i : !prims.tensor<i64[2, 3]> -> <i64[2, 4]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>, %i: !prims.tensor<i64[2, 3]>) {
  // expected-error @+1 {{expected the source to have dtype torch.float32}}
  prims.copy_ %i to %f : !prims.tensor<i64[2, 3]>, !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%f: !prims.tensor<f32[2, 3]>) {
  %copy = prims.clone %f : !prims.tensor<f32[2, 3]> -> !prims.tensor<f32[2, 3]>
  // expected-error @+1 {{the target must be an argument}}
  prims.commit %f to %copy : !prims.tensor<f32[2, 3]>, !prims.tensor<f32[2, 3]>
  return
}

// -----

func.func @f(%s: !prims.tensor<f32[]>, %n: !prims.tensor<i64[]>) {
  // expected-error @+1 {{expected the condition to have dtype torch.bool}}
  prims.check %s else index "" (%n) : !prims.tensor<f32[]>, !prims.tensor<i64[]>
  return
}

// -----

func.func @f(%b: !prims.tensor<i8[2, 3]>) {
  // expected-error @+1 {{needs rows of integers that each fill one element}}
  %0 = prims.pack %b : !prims.tensor<i8[2, 3]> -> <i32[2]>
  return
}

// -----

func.func @f(%w: !prims.tensor<i32[2, 3]>) {
  // expected-error @+1 {{has shapes or dtypes that do not match}}
  %0 = prims.word_dot "sdot" %w, %w : !prims.tensor<i32[2, 3]>, !prims.tensor<i32[2, 3]> -> <f32[2]>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs a range of two numbers}}
  %0 = prims.weight "w" declared !prims.tensor<i8[2][1]> range [1] -> <i8[2]>
  return
}
