//===- Library.cpp - The functions that a library offers ------------------===//

#include "Library/Library.h"
#include "Calling/Results.h"
#include "Core/Exit.h"
#include "Library/CpuFeatures.h"
#include "Library/Weights.h"

using namespace thunderc::runtime;

/// The descriptor for the newest CPU.
extern "C" [[gnu::visibility("hidden")]] const Library thunderc_rt_library;

static bool suitsCpu;

[[gnu::cold, gnu::noinline]] static thunderc_status refuseCpu(Call &call) {
  return call.fail(THUNDERC_UNSUPPORTED_MACHINE,
                   "this CPU lacks %s; compile the trace again here, or with "
                   "an older --cpu",
                   missingFeatures(call.library).get());
}

thunderc_status thunderc::runtime::openMachine(Call &call) {
  if (call.status || (!suitsCpu && refuseCpu(call)) || findWeights(call))
    return call.status;
  return Device::openDriver(call);
}

/// The entry that the context names, or else the first. `checkEntry` reports an
/// unknown name.
static const Entry &findEntry(const thunderc_context *context) {
  if (context && covers(context, &thunderc_context::entry) && context->entry)
    for (size_t index = 1; index < chosen->numEntries; ++index)
      if (strcmp(chosen->signatures[index]->name, context->entry) == 0)
        return chosen->entry(index);
  return chosen->entry(0);
}

static thunderc_status checkEntry(Invocation &call) {
  const char *name = call.given(&thunderc_context::entry);
  if (name && strcmp(name, call.entry.signature.name) != 0)
    return call.fail(THUNDERC_INVALID_CONTEXT,
                     "context: the library has no entry '%s'", name);
  return call.checkContext();
}

/// Makes all checks but those of the results' values.
static thunderc_status check(Invocation &call,
                             std::span<const thunderc_value> arguments) {
  return checkEntry(call) || openMachine(call) ? call.status
                                               : call.bind(arguments);
}

static thunderc_status call(const thunderc_value *arguments,
                            size_t numArguments, thunderc_value *results,
                            size_t numResults, thunderc_context *context) {
  Invocation call(*chosen, findEntry(context), context);
  call.results = {results, numResults};
  if (check(call, {arguments, numArguments}))
    return call.status;
  return call.entry.usesState ? chosen->instances->run(call) : call.run();
}

static thunderc_status plan(const thunderc_value *arguments,
                            size_t numArguments, thunderc_value *results,
                            size_t numResults, size_t *workspaceSize,
                            thunderc_context *context) {
  Invocation call(*chosen, findEntry(context), context);
  call.results = {results, numResults};
  call.needsData = false;
  if (check(call, {arguments, numArguments}) || Device::check(call))
    return call.status;
  if (workspaceSize)
    *workspaceSize = call.workspaceBytes;
  return describeResults(call);
}

static thunderc_status evaluate(int64_t *sizes, thunderc_context *context) {
  Invocation call(*chosen, findEntry(context), context);
  return checkEntry(call) || !call.entry.sizes ? call.status
                                               : call.sizes.evaluate(sizes);
}

static void releaseAll(thunderc_value *results, size_t numResults) {
  for (thunderc_value &result : std::span(results, results ? numResults : 0))
    release(result);
}

static constinit thunderc_library interface = {
    .size = sizeof(thunderc_library),
    .compiler_version = THUNDERC_VERSION,
    .call = call,
    .plan = plan,
    .release = releaseAll,
    .open_weights =
        [](const char *path, thunderc_weights **weights,
           thunderc_context *context) {
          Call call(*chosen, context);
          return call.status ? call.status : openWeights(call, path, weights);
        },
    .close_weights = closeWeights,
    .evaluate = evaluate,
    .take_verdict = THUNDERC_CUDA ? +[](thunderc_context *context) {
      Call call(*chosen, context);
      return call.status ? call.status : cuda::takeVerdict(call);
    } : nullptr,
};

/// It runs before the initialisers of a program that the library is linked to.
[[gnu::constructor(101)]] static void load() {
  // If none suits, the oldest stays, so that the message asks for the least.
  chosen = &thunderc_rt_library;
  while (!(suitsCpu = missingFeatures(*chosen).empty()) && chosen->older)
    chosen = chosen->older;
  interface.signature = *chosen->signatures;
  interface.entries = chosen->signatures;
  interface.num_entries = chosen->numEntries;
  if (chosen->instances)
    chosen->instances->install(interface);
  openOwnWeights(*chosen);
}

[[gnu::destructor]] static void unload() {
  if (isProcessExiting())
    return;
  closeOwnWeights();
  if (chosen->instances)
    chosen->instances->unload();
}

[[gnu::visibility("default")]] const thunderc_library *
thunderc_get_library(uint32_t abiVersion) {
  return abiVersion == THUNDERC_ABI_VERSION ? &interface : nullptr;
}
