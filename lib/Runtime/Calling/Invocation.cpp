//===- Invocation.cpp - The course of one call ----------------------------===//

#include "Calling/Invocation.h"
#include "Calling/Arguments.h"
#include "Calling/Overlaps.h"
#include "Calling/Results.h"

using namespace thunderc::runtime;

thunderc_status Invocation::checkContext() {
  constexpr thunderc_status invalid = THUNDERC_INVALID_CONTEXT;
  if (status || !context)
    return status;
  if (context->threads < 0)
    return fail(invalid, "context: threads is %d", context->threads);
  if (context->flags & ~THUNDERC_SKIP_CHECKSUM)
    return fail(invalid, "context: flags is %#x, which has unknown bits",
                context->flags);
  return checkWorkspace();
}

thunderc_status Invocation::checkWorkspace() {
  constexpr thunderc_status invalid = THUNDERC_INVALID_CONTEXT;
  constexpr int alignment = Device::workspaceAlignment;
  if (!givenWorkspace() || !needsData)
    return THUNDERC_OK;
  if (context->workspace_size < workspaceBytes)
    return fail(invalid, "context: the workspace has %zu bytes, expected %zu",
                context->workspace_size, workspaceBytes);
  if (!__builtin_is_aligned(context->workspace, alignment))
    return fail(invalid, "context: the workspace is not aligned to %d bytes",
                alignment);
  return THUNDERC_OK;
}

thunderc_status Invocation::bind(std::span<const thunderc_value> arguments) {
  constexpr thunderc_status invalid = THUNDERC_INVALID_ARGUMENT;
  const thunderc_signature &signature = entry.signature;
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

  bindings = inlineBindings;
  pointers = inlinePointers;
  if (entry.numSlots > inlineSlots) {
    size_t bytes = entry.numSlots * (sizeof(Binding) + sizeof(void *));
    if (!tables.borrow(bytes))
      return failToAllocate(bytes, "the list of tensors");
    bindings = reinterpret_cast<Binding *>(tables.data());
    pointers = reinterpret_cast<void **>(bindings + entry.numSlots);
  }
  memset(bindings, 0, entry.numSlots * sizeof(Binding));
  for (size_t index = 0; index < arguments.size(); ++index)
    if (bindArgument(*this, arguments[index], signature.arguments[index]))
      return status;
  if (entry.sizes && (sizes.bind() || checkWorkspace()))
    return status;
  mismatch = invalid;
  return Device::maxCount > 1 && needsData ? locateResults(*this) : THUNDERC_OK;
}

void Invocation::runOnDevice() {
  for (size_t slot = entry.numArgumentSlots; slot < entry.numSlots; ++slot)
    if (!slots[slot].isSizedByData && bindResult(*this, slot))
      return;
  stageOverlappingResults(*this);
  bool anyShared = stageSharedArguments(*this);
  if (status || staging.placeSlots())
    return;

  void *memory = workspaceBytes ? givenWorkspace() : Device::nothing(*this);
  if (!memory && !(memory = Device::borrow(*this, workspace, workspaceBytes))) {
    fail(THUNDERC_OUT_OF_MEMORY, "cannot allocate a workspace of %zu bytes",
         workspaceBytes);
    return;
  }
  Function function = anyShared && entry.aliasedFunction ? entry.aliasedFunction
                                                         : entry.function;
  running = &entry;
  if (int32_t returned = function(pointers, memory, static_cast<Call *>(this)))
    status = returned;
  releaseThreads();
  if (!status && entry.writesArguments)
    staging.writeBackArguments(anyShared);
  if (!status && !(entry.sizes && sizes.bindResultsSizedByData()))
    staging.deliverResults();
}

thunderc_status Invocation::run() {
  auto work = [&] {
    runOnDevice();
    if (entry.sizes)
      sizes.returnBlocks();
  };
  if (Device::run(*this, work))
    discardResults(*this);
  if (entry.sizes)
    sizes.finish();
  return status;
}

// What generated code calls.

static Invocation &invocationOf(Call *call) {
  return *static_cast<Invocation *>(call);
}

/// After each write in an aliased variant.
extern "C" void thunderc_rt_sync(Call *call, int64_t slot) {
  invocationOf(call).staging.sync(slot);
}

extern "C" int64_t *thunderc_rt_symbols(Call *call) {
  return invocationOf(call).sizes.symbols;
}

extern "C" void *thunderc_rt_reserve(Call *call, int64_t block,
                                     int64_t reservation) {
  return invocationOf(call).sizes.reserve(block, reservation);
}
