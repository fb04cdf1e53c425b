// RUN: thunderc-opt %s --plan-memory --split-input-file --verify-diagnostics | FileCheck %s

!b = !kernel.buffer<i64[100]>

// The third buffer takes the first's place.
// CHECK: #entry.code<workspace 1664>
// CHECK: kernel.alloc at <[0]>
// CHECK: kernel.alloc at <[832]>
// CHECK: kernel.alloc at <[0]>
module {
  func.func @program(%x: !b) {
    %a = kernel.alloc : !b
    %b = kernel.alloc : !b
    %c = kernel.alloc : !b
    kernel.call "sort" <[100]> %x to %a with <[100]> : !b to !b
    kernel.call "sort" <[100]> %a to %b with <[100]> : !b to !b
    kernel.call "sort" <[100]> %b to %c with <[100]> : !b to !b
    kernel.call "sort" <[100]> %c to %x with <[100]> : !b to !b
    return
  }
}

// -----

!small = !kernel.buffer<i64[8]>
!large = !kernel.buffer<i64[16]>
!i = !prims.tensor<i64[]>

// In their turn, the third would not fit in the first's place, and take 256.
// CHECK: #entry.code<workspace 192>
// CHECK: kernel.alloc at <[0]>
// CHECK: kernel.alloc at <[128]>
// CHECK: kernel.alloc at <[0]>
module {
  func.func @program(%x: !small) {
    %a = kernel.alloc : !small
    %b = kernel.alloc : !small
    %c = kernel.alloc : !large
    kernel.call "sort" <[8]> %x to %a with <[8]> : !small to !small
    kernel.call "sort" <[8]> %a to %b with <[8]> : !small to !small
    kernel.nest [16] {
      %0 = kernel.load %b[0] : !small -> !i
      kernel.store %0, %c[i0] : !i, !large
    }
    return
  }
}

// -----

!small = !kernel.buffer<i64[16384]>
!large = !kernel.buffer<i64[32768]>
!i = !prims.tensor<i64[]>

// In a workspace that threads share, the first is in the middle of the third.
// CHECK: #entry.code<workspace 393216>
// CHECK: kernel.alloc at <[65536]>
// CHECK: kernel.alloc at <[262144]>
// CHECK: kernel.alloc at <[0]>
module {
  func.func @program(%x: !small) {
    %a = kernel.alloc : !small
    %b = kernel.alloc : !small
    %c = kernel.alloc : !large
    kernel.call "sort" <[8]> %x to %a with <[8]> : !small to !small
    kernel.call "sort" <[8]> %a to %b with <[8]> : !small to !small
    kernel.nest [32768] {
      %0 = kernel.load %b[0] : !small -> !i
      kernel.store %0, %c[i0] : !i, !large
    }
    return
  }
}

// -----

!b = !kernel.buffer<i64[72057594037927936]>

module {
  // expected-error @below {{the program's intermediate tensors need more than 2^60 bytes}}
  func.func @program(%x: !b) {
    %a = kernel.alloc : !b
    %b = kernel.alloc : !b
    %c = kernel.alloc : !b
    kernel.call "sort" <[2]> %x to %a with <[2]> : !b to !b
    kernel.call "sort" <[2]> %b to %c with <[2]> : !b to !b
    kernel.call "sort" <[2]> %a to %x with <[2]> : !b to !b
    return
  }
}
