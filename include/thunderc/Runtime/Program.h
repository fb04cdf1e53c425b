//===- Program.h - What the compiler tells the runtime ----------*- C++ -*-===//
//
// The runtime is the same object code in every library of a target. All that it
// knows of the program is one constant, a Program, which addDescriptor writes.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_PROGRAM_H
#define THUNDERC_RUNTIME_PROGRAM_H

#include "thunderc/Runtime/LayoutNeed.h"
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
  /// An argument whose elements the program never touches.
  bool isUnused;
  /// An argument that may share no memory with another.
  bool isUnaliased;
  /// Whether the layout has entries that stand for sizes, as in the signature,
  /// and whether some of those are known only after the program has run.
  bool isSymbolic, isLate;
  LayoutNeed need;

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

/// All the kernels, as cubins or as PTX.
struct DeviceImage {
  /// Each is loaded as a module.
  const char *const *parts;
  /// The GPUs that can run it, as in 80 for sm_80.
  int32_t oldest, newest;
  /// Whether the kernels that say so do wait, in this image.
  bool hasWaits;
};

/// Each has 8 bytes, and a launch takes 32,764.
constexpr size_t mostKernelParameters = 4095;

struct DeviceKernel {
  const char *name;
  uint32_t part;
  /// It waits for the kernel before it, and so may start before that ends.
  bool waits;
};

/// The part of a program that runs on a GPU.
struct DeviceProgram {
  /// The best first.
  const DeviceImage *images;
  size_t numImages, numParts;
  const DeviceKernel *kernels;
  size_t numKernels, numConstants;
  bool usesBlas;
};

/// One step in computing the sizes of a call. Its value may be used by the
/// steps after it.
struct Formula {
  enum Kind : uint8_t {
    /// The number `a`.
    Constant,
    /// Dimension `b` of the tensor in slot `a`, or the int in that slot.
    Dimension,
    Number,
    /// Symbol `a`, which gets the value of step `b` unless that is -1.
    Symbol,
    // Of the steps `a` and `b`.
    Add,
    Multiply,
    FloorDiv,
    Mod,
    Min,
    Max,
  };
  Kind kind;
  int64_t a, b;
};

/// A call fails unless the value of the step `margin` is at least 0.
struct Requirement {
  const char *message;
  int64_t margin;
  /// Bit k is set if the message should give the value of symbol k.
  uint64_t symbols;
  thunderc_status status;
};

/// The part of a program that has to do with symbolic sizes.
struct SizeProgram {
  const Formula *formulas;
  /// The step for each of `signature.sizes`, and for each reservation's bytes.
  const int64_t *named, *reservations;
  /// The first `numRanges` are checked before the arguments' shapes.
  const Requirement *requirements;
  size_t numFormulas, numReservations, numRequirements, numRanges;
  /// Those that come from data too.
  size_t numSymbols;
  /// The entries of all the symbolic slots' shapes and strides.
  size_t numFigures;
  int64_t workspace;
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
  /// Null if all sizes are constant.
  const SizeProgram *sizes;
  /// The same program for an older CPU, or null. If this one's does not suit,
  /// that is copied over it when the library is loaded.
  const Program *older;
};

constexpr char programSymbol[] = "thunderc_rt_program";
constexpr char cudaProgramSymbol[] = "thunderc_rt_cuda_program";

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_PROGRAM_H
