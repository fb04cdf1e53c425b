//===- Program.h - What the compiler tells the runtime ----------*- C++ -*-===//
//
// The runtime is the same object code in every library of a target. All that it
// knows of the program is one constant, a Program, which addDescriptor writes.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_PROGRAM_H
#define THUNDERC_RUNTIME_PROGRAM_H

#include "thunderc/thunderc.h"

namespace thunderc::runtime {

/// A tensor that generated code gets a pointer to.
struct Slot {
  /// What messages call it.
  const char *label;
  /// The layout that the code relies on. For a view, `byte_offset` counts from
  /// the start of `viewOf`.
  thunderc_tensor layout;
  /// From the first element to the end of the last.
  int64_t bytes;
  uint32_t alignment;
  /// An earlier slot that is not a view itself, or -1.
  int32_t viewOf;
  bool written;

  bool isView() const { return viewOf >= 0; }
};

/// What `user` points to in each of the signature's arguments, at any depth.
struct Parameter {
  /// What messages call it: `batch['image']`.
  const char *label;
  /// For a tensor, or a number that is not constant.
  size_t slot;
};

/// How to ask the CPU for a feature.
struct CpuFeature {
  enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

  const char *name;
  uint32_t leaf, subleaf;
  Register reg;
  uint8_t bit;
  /// The bits of XCR0 for the registers that the system has to save.
  uint32_t savedState;
};

/// Code for a GPU. `arch` is 80 for sm_80.
struct DeviceImage {
  const char *data;
  int32_t arch;
};

struct DeviceKernel {
  const char *name;
};

/// The part of a program that runs on a GPU.
struct DeviceProgram {
  const DeviceImage *cubins;
  size_t numCubins;
  DeviceImage ptx;
  const DeviceKernel *kernels;
  size_t numKernels, numConstants;
  bool usesBlas, allowTf32;
};

/// Generated code. It returns 0, or what thunderc_rt_fail returned.
using Entry = int32_t (*)(void **slots, void *workspace, void *call);

struct Program {
  thunderc_signature signature;
  Entry entry;
  /// For written arguments that share memory with others. May be null.
  Entry aliasedEntry;
  /// The arguments' slots, then one for each of `signature.results`.
  const Slot *slots;
  size_t numSlots, numArgumentSlots;
  const CpuFeature *cpuFeatures;
  size_t numCpuFeatures;
  /// Null in a CPU library.
  const DeviceProgram *device;
};

constexpr char programSymbol[] = "thunderc_rt_program";
constexpr char cudaProgramSymbol[] = "thunderc_rt_cuda_program";

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_PROGRAM_H
