//===- Call.cpp - The course of one call ----------------------------------===//

#include "Call.h"
#include "Cuda/Session.h"
#include "Weights.h"
#include "thunderc/Runtime/Strided.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>
#include <cinttypes>
#include <cstdarg>

using namespace thunderc::runtime;

/// Later versions add fields behind this one, and must go on accepting it.
static constexpr size_t firstContextSize =
    offsetof(thunderc_context, message) + sizeof(thunderc_context::message);

/// What generated code gets for a tensor or workspace of no bytes.
alignas(THUNDERC_ALIGNMENT) static char nothing[THUNDERC_ALIGNMENT];

/// Whether the status says that nothing was written, which a program that has
/// started cannot promise. One that is being captured has run nothing.
static bool promisesNoWrites(thunderc_status status) {
  if (status == THUNDERC_OUT_OF_MEMORY ||
      status == THUNDERC_UNSUPPORTED_MACHINE)
    return std::ranges::any_of(std::span(program.slots, program.numSlots),
                               &Slot::written);
  return status == THUNDERC_INVALID_ARGUMENT;
}

thunderc_status Call::fail(thunderc_status failure, const char *format, ...) {
  if (status)
    return status;
  status =
      hasStarted && promisesNoWrites(failure) ? THUNDERC_INCOMPLETE : failure;
  if (!context)
    return status;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context->message, sizeof(context->message), format, arguments);
  va_end(arguments);
  return status;
}

thunderc_status Call::checkContextSize() {
  if (context && context->size < firstContextSize)
    status = THUNDERC_INVALID_CONTEXT;
  return status;
}

static thunderc_weights *givenWeights(const thunderc_context *context) {
  constexpr size_t end = offsetof(thunderc_context, weights) + sizeof(void *);
  return context && context->size >= end ? context->weights : nullptr;
}

thunderc_status Call::checkContext() {
  constexpr thunderc_status invalid = THUNDERC_INVALID_CONTEXT;
  if (!context || checkContextSize())
    return status;
  if (context->threads < 0)
    return fail(invalid, "context: threads is %d", context->threads);
  if (context->flags & ~THUNDERC_SKIP_CHECKSUM)
    return fail(invalid, "context: flags is %#x, which has unknown bits",
                context->flags);
  return checkWorkspace();
}

thunderc_status Call::checkWorkspace() {
  constexpr thunderc_status invalid = THUNDERC_INVALID_CONTEXT;
  if (!givenWorkspace() || !needsData)
    return THUNDERC_OK;
  if (context->workspace_size < workspaceBytes)
    return fail(invalid, "context: the workspace has %zu bytes, expected %zu",
                context->workspace_size, workspaceBytes);
  int alignment = isCuda ? THUNDERC_CUDA_ALIGNMENT : THUNDERC_ALIGNMENT;
  if (reinterpret_cast<uintptr_t>(context->workspace) & (alignment - 1))
    return fail(invalid, "context: the workspace is not aligned to %d bytes",
                alignment);
  return THUNDERC_OK;
}

thunderc_status Call::check(std::span<const thunderc_value> arguments,
                            std::span<thunderc_value> results, bool needsData) {
  constexpr thunderc_status invalid = THUNDERC_INVALID_ARGUMENT;
  const thunderc_signature &signature = program.signature;
  this->results = results;
  this->needsData = needsData;
  if (checkContext() || checkCpu(*this) ||
      findWeights(*this, givenWeights(context)) ||
      (isCuda && cuda::openDriver(*this)))
    return status;
  if (signature.flags & THUNDERC_GUARDED)
    mismatch = THUNDERC_GUARD_FAILED;
  if (arguments.size() != signature.num_arguments)
    return fail(mismatch, "the number of arguments is %zu, expected %zu",
                arguments.size(), signature.num_arguments);
  if (results.size() != signature.num_results)
    return fail(invalid, "the number of results is %zu, expected %zu",
                results.size(), signature.num_results);
  if (!arguments.data() && !arguments.empty())
    return fail(invalid, "arguments is null");
  if (!results.data() && !results.empty())
    return fail(invalid, "results is null");

  if (program.numSlots > inlineSlots) {
    if (!tables.borrow(program.numSlots * (sizeof(Binding) + sizeof(void *))))
      return fail(THUNDERC_OUT_OF_MEMORY, "out of memory");
    bindings = reinterpret_cast<Binding *>(tables.data());
    pointers = reinterpret_cast<void **>(bindings + program.numSlots);
  }
  memset(bindings, 0, program.numSlots * sizeof(Binding));
  for (size_t index = 0; index < arguments.size(); ++index)
    if (bind(arguments[index], signature.arguments[index]))
      return status;
  if (program.sizes && (bindSizes() || checkWorkspace()))
    return status;
  mismatch = invalid;
  if (!isCuda)
    return THUNDERC_OK;
  // With no data, this only makes sure that the GPU will do.
  return needsData ? locateResults() : cuda::execute(*this);
}

thunderc_tensor Call::inner(size_t slot) const {
  thunderc_tensor tensor = slots[slot].layout;
  tensor.data = pointers[slot];
  tensor.byte_offset = 0;
  return tensor;
}

thunderc_tensor Call::staged(size_t slot) const {
  thunderc_tensor tensor = inner(slot);
  tensor.data = stagingMemory + bindings[slot].stagingOffset;
  return tensor;
}

thunderc_tensor Call::number(size_t slot) const {
  thunderc_tensor tensor = inner(slot);
  tensor.data = bindings[slot].number;
  tensor.device.type = THUNDERC_DEVICE_CPU;
  return tensor;
}

/// Scratch memory where the program runs, or null.
char *Call::borrow(Scratch::Use use, size_t bytes) {
  if (isCuda)
    return session->borrow(use, bytes);
  Scratch &scratch = use == Scratch::Staging ? staging : workspace;
  return scratch.borrow(bytes) ? scratch.data() : nullptr;
}

void Call::copy(const thunderc_tensor &to, const thunderc_tensor &from) {
  if (isCuda)
    session->copyElements(to, from);
  else
    copyElements(to, from);
}

/// Applies the caller's `signFlags` to the staged copy, or undoes that.
void Call::flipSigns(size_t slot) {
  uint32_t flags = bindings[slot].value->flags & signFlags;
  if (flags && isCuda)
    session->flipSigns(staged(slot), flags);
  else if (flags)
    runtime::flipSigns(staged(slot), flags);
}

void Call::copyIn(size_t slot) {
  copy(staged(slot), outer(slot));
  flipSigns(slot);
}

void Call::copyOut(size_t slot) {
  flipSigns(slot);
  copy(outer(slot), staged(slot));
  flipSigns(slot);
}

bool Call::needsStagingMemory(size_t slot) const {
  // A GPU cannot reach a number in its binding.
  return bindings[slot].isStaged ||
         (isCuda && !bindings[slot].value && !slots[slot].isView() &&
          !slots[slot].isLate);
}

thunderc_status Call::stageArgument(size_t slot) {
  const Slot &expected = slots[slot];
  if (isCuda && !bindings[slot].value) {
    copy(staged(slot), number(slot));
    return status;
  }
  copy(staged(slot), outer(slot));
  // A layout in which elements coincide cannot hold every tensor.
  if (bindings[slot].hasOtherStrides && mayOverlapItself(expected.layout) &&
      (expected.written ||
       !(isCuda ? session->haveSameBits(staged(slot), outer(slot))
                : haveSameBits(staged(slot), outer(slot)))))
    return fail(THUNDERC_INVALID_ARGUMENT,
                "%s: strides are %s, but the program was compiled for strides "
                "%s, with which elements share memory",
                expected.label, describeStrides(outer(slot)).get(),
                describeStrides(expected.layout).get());
  flipSigns(slot);
  return status;
}

/// Sets `pointers`, and copies the staged arguments in.
thunderc_status Call::placeSlots() {
  int64_t stagingBytes = 0;
  bool overflow = false;
  for (size_t slot = 0; slot < program.numSlots; ++slot) {
    if (!needsStagingMemory(slot))
      continue;
    bindings[slot].stagingOffset = stagingBytes;
    int64_t padding = -slots[slot].bytes & (THUNDERC_ALIGNMENT - 1);
    overflow |= __builtin_add_overflow(
        stagingBytes, slots[slot].bytes + padding, &stagingBytes);
  }
  if (!overflow && stagingBytes)
    stagingMemory = borrow(Scratch::Staging, stagingBytes);
  if (overflow || (stagingBytes && !stagingMemory))
    return fail(THUNDERC_OUT_OF_MEMORY,
                "cannot allocate %" PRId64 " bytes to rearrange tensors in",
                overflow ? INT64_MAX : stagingBytes);

  for (size_t slot = 0; slot < program.numSlots; ++slot) {
    const Slot &expected = slots[slot];
    Binding &binding = bindings[slot];
    if (expected.bytes == 0) {
      pointers[slot] = isCuda ? session->gpu.nothing : nothing;
    } else if (expected.isView()) {
      pointers[slot] = static_cast<char *>(pointers[expected.viewOf]) +
                       expected.layout.byte_offset;
    } else if (needsStagingMemory(slot)) {
      pointers[slot] = stagingMemory + binding.stagingOffset;
      if (slot < program.numArgumentSlots && stageArgument(slot))
        return status;
    } else {
      pointers[slot] =
          binding.value ? firstElement(outer(slot)) : binding.number;
    }
  }
  return THUNDERC_OK;
}

void Call::refreshSharedArguments() {
  for (size_t slot = 0; slot < program.numArgumentSlots; ++slot)
    if (bindings[slot].isShared)
      copyIn(slot);
}

void Call::sync(size_t slot) {
  if (bindings[slot].isStaged)
    copyOut(slot);
  if (!bindings[slot].hasAliases)
    return;
  for (size_t other = 0; other < program.numArgumentSlots; ++other)
    if (other != slot && bindings[other].isShared &&
        bindings[other].overlaps(bindings[slot]))
      copyIn(other);
}

thunderc_status Call::execute() {
  for (size_t slot = program.numArgumentSlots; slot < program.numSlots; ++slot)
    if (!slots[slot].isLate && bindResult(slot))
      return status;
  stageOverlappingResults();
  bool anyShared = markSharedArguments();
  if (status || placeSlots())
    return status;

  size_t bytes = workspaceBytes;
  void *memory = bytes    ? givenWorkspace()
                 : isCuda ? session->gpu.nothing
                          : nothing;
  if (bytes && !memory && !(memory = borrow(Scratch::Workspace, bytes)))
    return fail(THUNDERC_OUT_OF_MEMORY,
                "cannot allocate a workspace of %zu bytes", bytes);

  Entry entry =
      anyShared && program.aliasedEntry ? program.aliasedEntry : program.entry;
  hasStarted = true;
  if (thunderc_status returned = entry(pointers, memory, this))
    status = returned;
  if (team)
    dismissTeam(*this);
  if (status)
    return status;

  for (size_t slot = 0; slot < program.numArgumentSlots; ++slot)
    if (bindings[slot].isStaged && slots[slot].written &&
        !bindings[slot].isDetached)
      copyOut(slot);
  // Results that are copied from an argument must see every write.
  if (anyShared)
    refreshSharedArguments();
  if (program.sizes && bindLateResults())
    return status;
  deliverResults();
  return status;
}

thunderc_status Call::run() {
  if (isCuda ? cuda::execute(*this) : execute())
    discardResults();
  if (program.sizes)
    endSizes();
  return status;
}

/// Generated code calls this after each write in its aliased entry.
extern "C" void thunderc_rt_sync(Call *call, int64_t slot) { call->sync(slot); }

/// Generated code returns what this returns. `{}` in `message` is `value`.
extern "C" int32_t thunderc_rt_fail(Call *call, int32_t kind,
                                    const char *message, int64_t value) {
  static constexpr thunderc_status statuses[] = {THUNDERC_INDEX_OUT_OF_RANGE,
                                                 THUNDERC_DIVISION_BY_ZERO,
                                                 THUNDERC_ASSERTION_FAILED};
  const char *hole = strstr(message, "{}");
  if (!hole)
    return call->fail(statuses[kind], "%s", message);
  return call->fail(statuses[kind], "%.*s%" PRId64 "%s",
                    static_cast<int>(hole - message), message, value, hole + 2);
}
