// RUN: thunderc-opt %s --split-input-file --mark-constants --fold-constants | FileCheck %s

!table = !kernel.buffer<i8[65536]>
!out = !kernel.buffer<i8[256]>
!byte = !prims.tensor<i8[]>

// A row of the table is read from its transposed copy, which alone is stored.
// CHECK-LABEL: func.func @transposed(
// CHECK: kernel.load %{{.*}}[256*i0 + 3]
module {
  func.func @transposed(%row: !out, %all: !table) {
    %w = kernel.weight "w" : !table
    %copy = kernel.alloc : !table
    kernel.nest [256, 256] {
      %0 = kernel.load %w[256*i0 + i1] : !table -> !byte
      kernel.store %0, %copy[i0 + 256*i1] : !byte, !table
    }
    kernel.nest [256] {
      %0 = kernel.load %w[i0 + 768] : !table -> !byte
      kernel.store %0, %row[i0] : !byte, !out
    }
    kernel.nest [65536] {
      %0 = kernel.load %copy[i0] : !table -> !byte
      kernel.store %0, %all[i0] : !byte, !table
    }
    return
  }
}

// -----

!table = !kernel.buffer<i8[65536]>
!out = !kernel.buffer<i8[256]>
!words = !kernel.buffer<i32[16384]>
!word = !prims.tensor<i32[]>
!byte = !prims.tensor<i8[]>

// A load of bytes cannot read a copy that packs them into words.
// CHECK-LABEL: func.func @in_words(
// CHECK: kernel.load %{{.*}}[i0 + 768]
module {
  func.func @in_words(%row: !out, %all: !words) {
    %w = kernel.weight "w" : !table
    %copy = kernel.alloc : !words
    kernel.nest [256, 256] {
      %0 = kernel.load %w[256*i0 + i1] : !table -> !byte
      kernel.store %0, %copy[i0 + 256*i1] : !byte, !words
    }
    kernel.nest [256] {
      %0 = kernel.load %w[i0 + 768] : !table -> !byte
      kernel.store %0, %row[i0] : !byte, !out
    }
    kernel.nest [16384] {
      %0 = kernel.load %copy[i0] : !words -> !word
      kernel.store %0, %all[i0] : !word, !words
    }
    return
  }
}
