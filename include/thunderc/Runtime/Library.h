//===- Library.h - What the compiler tells the runtime ----------*- C++ -*-===//
//
// The runtime is the same object code in every library of a target. All that it
// knows of the program is one constant, a Library, which addDescriptor writes.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_LIBRARY_H
#define THUNDERC_RUNTIME_LIBRARY_H

#include "thunderc/Runtime/LayoutNeed.h"
#include "thunderc/Runtime/WeightsHeader.h"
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
  /// For an argument that an instance supplies, its place in the state, or -1.
  int32_t state;
  bool written;
  /// An argument whose elements the program never touches.
  bool isUnused;
  /// An argument that may share no memory with another.
  bool isUnaliased;
  /// Whether the layout has entries that stand for sizes, as in the signature,
  /// and whether some of those are known only after the program has run.
  bool isSymbolic, isSizedByData;
  LayoutNeed need;

  bool isView() const { return viewOf >= 0; }
  bool isState() const { return state >= 0; }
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

/// A launch takes 32,764 bytes of parameters, and each has 8.
constexpr size_t maxKernelParameters = 4095;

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
  size_t numLayoutValues;
  int64_t workspace;
};

/// Generated code. It returns 0, or what thunderc_rt_fail returned.
using Function = int32_t (*)(void **slots, void *workspace, void *call);

/// A function that the library's user can call.
struct Entry {
  thunderc_signature signature;
  Function function;
  /// For written arguments that share memory with others. May be null.
  Function aliasedFunction;
  /// The arguments' slots, then one for each of `signature.results`.
  const Slot *slots;
  size_t numSlots, numArgumentSlots;
  /// Null if all sizes are constant.
  const SizeProgram *sizes;
  /// State counts as arguments.
  bool writesArguments, usesState;
};

struct InstanceFunctions;

struct Library {
  /// Each is the start of an Entry.
  const thunderc_signature *const *signatures;
  size_t numEntries;
  /// An entry with no arguments, whose results are the state with its saved
  /// values. Null if there is no state.
  const Entry *initializer;
  /// Likewise, so that other libraries do not carry this code.
  const InstanceFunctions *instances;
  /// If there is one, the state ends in a tensor that users do not see: a bound
  /// on the magnitudes in its caches. The entries keep that true, and this one
  /// computes it anew after anything else may have written to them.
  const Entry *measurer;
  /// Null if there are none.
  const WeightsHeader *weights;
  /// Null in a CPU library.
  const DeviceProgram *device;
  const CpuFeature *cpuFeatures;
  size_t numCpuFeatures;
  /// The same library for an older CPU, or null.
  const Library *older;

  const Entry &entry(size_t index) const {
    return *reinterpret_cast<const Entry *>(signatures[index]);
  }
};

constexpr char librarySymbol[] = "thunderc_rt_library";
constexpr char instancesSymbol[] = "thunderc_rt_instances";

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_LIBRARY_H
