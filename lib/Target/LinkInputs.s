# What libraries are linked with: the runtime for the CPU, that for CUDA, then a
# stub of each system library. `thundercLinkInputs` holds the address and the
# size of each, and ends with zeros. The list for aarch64 has no CUDA runtime,
# and is empty if the build had no C library for it.

.macro embed file
  .section .rodata.thundercLinkInputs, "a"
1:
  .incbin "\file"
2:
  .section .data.rel.ro
  .quad 1b, 2b - 1b
.endm

  .section .data.rel.ro
  .balign 8
  .globl thundercLinkInputs
thundercLinkInputs:
  embed cpu-runtime.o
  embed cuda-runtime.o
  embed libmvec.so.1.stub
  embed libm.so.6.stub
  embed libgomp.so.1.stub
  embed libc.so.6.stub
  .quad 0, 0

  .globl thundercAArch64Inputs
thundercAArch64Inputs:
.if hasAArch64
  embed aarch64-runtime.o
  embed aarch64/libm.so.6.stub
  embed aarch64/libgomp.so.1.stub
  embed aarch64/libc.so.6.stub
.endif
  .quad 0, 0

  .section .note.GNU-stack, "", @progbits
