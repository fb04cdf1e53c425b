//===- Call.h - The state of one call ---------------------------*- C++ -*-===//
//
// Generated code knows one layout for each tensor, and assumes that what it
// writes overlaps nothing else. A call checks the caller's values, and *stages*
// those that do not fit: the code works on a copy. On a GPU, that includes
// numbers and the host's tensors.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_CALL_H
#define THUNDERC_RUNTIME_CALL_H

#include "Memory.h"
#include "thunderc/Runtime/Program.h"
#include "thunderc/Runtime/Values.h"

#if THUNDERC_CUDA
#define THUNDERC_PROGRAM thunderc_rt_cuda_program
#else
#define THUNDERC_PROGRAM thunderc_rt_program
#endif

extern "C"
    [[gnu::visibility("hidden")]] thunderc::runtime::Program THUNDERC_PROGRAM;

namespace thunderc::runtime {

namespace cuda {
class Session;
} // namespace cuda
class Team;

/// The runtime is compiled once for each target, so that a CPU library holds
/// nothing for GPUs.
constexpr bool isCuda = THUNDERC_CUDA;
constexpr int mostGpus = 64;

inline constexpr const Program &program = THUNDERC_PROGRAM;

/// The flags with which a tensor's memory does not hold its very values.
constexpr uint32_t signFlags = THUNDERC_NEGATED | THUNDERC_CONJUGATED;

/// What a call knows about one slot.
struct Binding {
  /// The caller's tensor. Null for a number, and for a view that needs no
  /// memory of its own.
  const thunderc_value *value;
  /// The addresses that its elements lie between.
  uintptr_t begin, end;
  bool hasOtherStrides;
  /// Whether the program's writes go to a copy, as they would in eager.
  bool isDetached;
  /// Whether a write to some argument could change this argument.
  bool isShared;
  /// Whether its memory overlaps another argument's.
  bool hasAliases;
  bool isStaged;
  /// Whether this call allocated the result.
  bool isNew;
  /// Where a staged slot lies in the staging memory.
  int64_t stagingOffset;
  /// The memory of a number.
  alignas(16) char number[16];

  bool overlaps(const Binding &other) const {
    return begin < other.end && other.begin < end;
  }
};

class Call {
public:
  explicit Call(thunderc_context *context) : context(context) {}

  /// Checks everything but the results' values. With `needsData` false, tensors
  /// may have none.
  thunderc_status check(std::span<const thunderc_value> arguments,
                        std::span<thunderc_value> results, bool needsData);
  /// Whether the context has room for a message.
  thunderc_status checkContextSize();
  /// Follows a successful `check`.
  thunderc_status run();
  /// Follows a successful `check` that needed no data.
  thunderc_status describeResults();
  /// Computes `signature.sizes` from the symbols at their start.
  thunderc_status evaluate(int64_t *sizes);
  /// The part of `run` that needs a session, on a GPU.
  thunderc_status execute();

  /// Only the first failure counts, and each returns that one's status.
  [[gnu::format(printf, 3, 4), gnu::cold]] thunderc_status
  fail(thunderc_status failure, const char *format, ...);
  /// Makes a write to the argument in `slot` visible through all the others.
  void sync(size_t slot);
  /// Memory for a reservation in the given block, which loses what it held.
  /// Null after a failure.
  void *reserve(size_t block, size_t reservation);
  void notify(const thunderc_kernel_event &event);
  bool isObserved() const {
    constexpr size_t end =
        offsetof(thunderc_context, observer) + sizeof(void *);
    return context && context->size >= end && context->observe;
  }
  /// What the caller asked for, or 0.
  int requestedThreads() const { return context ? context->threads : 0; }
  bool hasFlag(uint32_t flag) const { return context && context->flags & flag; }
  void *stream() const { return context ? context->stream : nullptr; }
  void *givenWorkspace() const {
    return context ? context->workspace : nullptr;
  }
  bool isOnGpu() const {
    return isCuda && location.type == THUNDERC_DEVICE_CUDA;
  }

  thunderc_status status = THUNDERC_OK;
  bool needsData = true;
  /// The GPU that any of the caller's tensors is on, and that tensor's label.
  /// Results are allocated here.
  thunderc_device location = {THUNDERC_DEVICE_CPU, 0};
  const char *locatedBy = nullptr;
  cuda::Session *session = nullptr;
  thunderc_weights *weights = nullptr;
  /// How many threads this call uses; 0 until that is first needed.
  int threads = 0;
  /// Those, if more than one. A library that needs none does not link the
  /// function, or libgomp.
  Team *team = nullptr;
  void (*dismissTeam)(Call &call) = nullptr;
  Scratch teamMemory{Scratch::Threads};
  size_t workspaceBytes = program.signature.workspace_size;
  int64_t *symbols = nullptr;

private:
  thunderc_status checkContext();
  thunderc_status checkWorkspace();

  // Arguments.cpp
  thunderc_status bind(const thunderc_value &given,
                       const thunderc_value &expected);
  thunderc_status bindItems(const thunderc_value &given,
                            const thunderc_value &expected);
  thunderc_status locate(const thunderc_tensor &tensor, const char *label);
  thunderc_status meetLayoutNeed(size_t slot);
  thunderc_status bindTensor(const thunderc_value &given, size_t slot);

  // Sizes.cpp
  thunderc_status prepareSizes();
  thunderc_status computeFormulas(bool bindSymbols);
  thunderc_status meet(std::span<const Requirement> requirements);
  thunderc_status layOut(size_t slot);
  thunderc_status bindSizes();
  thunderc_status bindLateResults();
  void endSizes();

  // Results.cpp
  thunderc_status ownShape(thunderc_value &result, size_t slot);
  thunderc_status locateResults();
  thunderc_status bindResult(size_t slot);
  thunderc_status allocateResult(size_t slot);
  void deliverResults();
  void discardResults();

  // Overlaps.cpp
  bool markSharedArguments();
  void stageOverlappingResults();
  std::span<Binding *> sortByAddress(size_t numSlots);

  // Call.cpp
  bool needsStagingMemory(size_t slot) const;
  thunderc_status stageArgument(size_t slot);
  thunderc_status placeSlots();
  void refreshSharedArguments();
  char *borrow(Scratch::Use use, size_t bytes);
  void copy(const thunderc_tensor &to, const thunderc_tensor &from);
  void flipSigns(size_t slot);
  void copyIn(size_t slot);
  void copyOut(size_t slot);

  /// A slot's elements where generated code sees them.
  thunderc_tensor inner(size_t slot) const;
  thunderc_tensor staged(size_t slot) const;
  /// A number's memory on the host.
  thunderc_tensor number(size_t slot) const;
  const thunderc_tensor &outer(size_t slot) const {
    return bindings[slot].value->as.tensor;
  }
  thunderc_value &resultOf(size_t slot) const {
    return results[slot - program.numArgumentSlots];
  }

  thunderc_context *context;
  /// The status for a value that is well formed, but not what was expected.
  thunderc_status mismatch = THUNDERC_INVALID_ARGUMENT;
  bool hasStarted = false;
  std::span<thunderc_value> results;
  char *stagingMemory = nullptr;
  /// The program's, or with symbolic sizes a copy with this call's layouts.
  const Slot *slots = program.slots;

  // Only for symbolic sizes, and all in `sizeTables`.
  struct Block {
    void release() const;

    void *data;
    int64_t bytes;
    int32_t gpu;
  };
  Slot *ownSlots = nullptr;
  int64_t *formulaValues = nullptr, *figures = nullptr;
  Block *blocks = nullptr;
  /// What an earlier call left in a result that this one does not reuse. An
  /// argument may lie in it, so it is freed only at the end.
  thunderc_value *outgrown = nullptr;

  /// The two arrays with an item for each slot. Long ones are in `tables`.
  static constexpr size_t inlineSlots = 32;
  Binding inlineBindings[inlineSlots];
  void *inlinePointers[inlineSlots];
  Binding *bindings = inlineBindings;
  void **pointers = inlinePointers;

  Scratch tables{Scratch::Tables}, sizeTables{Scratch::Sizes},
      staging{Scratch::Staging}, workspace{Scratch::Workspace};
};

/// Fails if this CPU lacks a feature that the program was compiled for.
thunderc_status checkCpu(Call &call);

/// Frees what the library allocated for `result`, if anything.
void release(thunderc_value &result);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALL_H
