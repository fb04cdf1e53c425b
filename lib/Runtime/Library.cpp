//===- Library.cpp - The functions that a library offers ------------------===//

#include "Call.h"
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
  for (size_t index = 0; index < numResults; ++index) {
    const thunderc_value &expected = program.signature.results[index];
    results[index] = {
        .kind = expected.kind, .as = expected.as, .user = results[index].user};
    if (expected.kind != THUNDERC_TENSOR)
      continue;
    results[index].as.tensor.byte_offset = 0;
    results[index].as.tensor.device = call.location;
  }
  if (workspaceSize)
    *workspaceSize = program.signature.workspace_size;
  return THUNDERC_OK;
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
};

[[gnu::visibility("default")]] const thunderc_library *
thunderc_get_library(uint32_t abiVersion) {
  return abiVersion == THUNDERC_ABI_VERSION ? &library : nullptr;
}
