//===- Library.cpp - The functions that a library offers ------------------===//

#include "Call.h"
#include "Cuda/Session.h"
#include "Weights.h"

using namespace thunderc::runtime;

static thunderc_status call(const thunderc_value *arguments,
                            size_t numArguments, thunderc_value *results,
                            size_t numResults, thunderc_context *context) {
  Call call(context);
  if (thunderc_status status = call.check(
          {arguments, numArguments}, {results, numResults}, /*needsData=*/true))
    return status;
  return call.run();
}

static thunderc_status plan(const thunderc_value *arguments,
                            size_t numArguments, thunderc_value *results,
                            size_t numResults, size_t *workspaceSize,
                            thunderc_context *context) {
  Call call(context);
  if (thunderc_status status =
          call.check({arguments, numArguments}, {results, numResults},
                     /*needsData=*/false))
    return status;
  if (workspaceSize)
    *workspaceSize = call.workspaceBytes;
  return call.describeResults();
}

static thunderc_status evaluate(int64_t *sizes, thunderc_context *context) {
  return program.sizes ? Call(context).evaluate(sizes) : THUNDERC_OK;
}

static void releaseAll(thunderc_value *results, size_t numResults) {
  for (thunderc_value &result : std::span(results, results ? numResults : 0))
    release(result);
}

static constexpr thunderc_library library = {
    .size = sizeof(thunderc_library),
    .compiler_version = THUNDERC_VERSION,
    .signature = &program.signature,
    .call = call,
    .plan = plan,
    .release = releaseAll,
    .open_weights = openWeights,
    .close_weights = closeWeights,
    .evaluate = evaluate,
    .take_verdict = isCuda ? cuda::takeVerdict : nullptr,
};

[[gnu::visibility("default")]] const thunderc_library *
thunderc_get_library(uint32_t abiVersion) {
  return abiVersion == THUNDERC_ABI_VERSION ? &library : nullptr;
}
