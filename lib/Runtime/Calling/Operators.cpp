//===- Operators.cpp - Calling an operator of the user's ------------------===//

#include "Device/Device.h"

using namespace thunderc::runtime;

/// The context's operator of that name, or else the linked function, or else
/// the context's fallback, which has no name.
static thunderc_operator find(const Call &call, const char *name,
                              thunderc_operator_function *linked) {
  thunderc_operator found = {.function = linked};
  const thunderc_context *context = call.context;
  if (!context || !covers(context, &thunderc_context::num_operators) ||
      !context->operators)
    return found;
  for (const thunderc_operator &each :
       std::span(context->operators, context->num_operators))
    if (each.name ? strcmp(each.name, name) == 0 : !found.function)
      found = each;
  return found;
}

static void setDevice(std::span<thunderc_value> values,
                      thunderc_device device) {
  for (thunderc_value &value : values)
    if (value.kind == THUNDERC_TENSOR)
      value.as.tensor.device = device;
    else if (isCollection(value))
      setDevice({const_cast<thunderc_value *>(value.as.collection.items),
                 value.as.collection.count},
                device);
}

/// `values` has the arguments, and then the results.
extern "C" int32_t thunderc_rt_operate(Call *call, const char *name,
                                       thunderc_operator_function *linked,
                                       thunderc_value *values, size_t count,
                                       size_t numResults) {
  thunderc_operator chosen = find(*call, name, linked);
  if (!chosen.function)
    return call->fail(THUNDERC_OPERATOR_FAILED,
                      "the operator %s is not bound: link its function, or "
                      "list it in the context's operators",
                      name);
  Device::flush(*call);
  if (call->status)
    return call->status;
  // The operator may use OpenMP itself.
  call->releaseThreads();
  setDevice({values, count}, call->device);
  thunderc_operation operation = {.size = sizeof(operation),
                                  .name = name,
                                  .arguments = values,
                                  .num_arguments = count - numResults,
                                  .results = values + count - numResults,
                                  .num_results = numResults,
                                  .stream = call->stream(),
                                  .user = chosen.user};
  if (int32_t returned = chosen.function(&operation))
    return call->fail(THUNDERC_OPERATOR_FAILED, "%s returned %d%s%.*s", name,
                      returned, operation.message[0] ? ": " : "",
                      static_cast<int>(sizeof(operation.message)),
                      operation.message);
  return THUNDERC_OK;
}
