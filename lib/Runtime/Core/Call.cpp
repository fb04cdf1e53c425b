//===- Call.cpp - Failing a call ------------------------------------------===//

#include "Core/Call.h"

#include <cinttypes>
#include <cstdarg>

using namespace thunderc::runtime;

/// Whether the status promises that no argument was written, which an entry
/// that has started cannot do.
static bool isTooLate(thunderc_status status, const Entry &running) {
  if (status == THUNDERC_OUT_OF_MEMORY ||
      status == THUNDERC_UNSUPPORTED_MACHINE)
    return running.writesArguments;
  return status == THUNDERC_INVALID_ARGUMENT;
}

thunderc_status Call::fail(thunderc_status failure, const char *format, ...) {
  if (status)
    return status;
  status =
      running && isTooLate(failure, *running) ? THUNDERC_INCOMPLETE : failure;
  if (!context)
    return status;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context->message, sizeof(context->message), format, arguments);
  va_end(arguments);
  return status;
}

thunderc_status Call::failToAllocate(size_t bytes, const char *purpose) {
  return fail(THUNDERC_OUT_OF_MEMORY, "cannot allocate %zu bytes for %s", bytes,
              purpose);
}

void *Call::allocate(size_t bytes, const char *purpose) {
  void *memory = runtime::allocate(bytes);
  if (!memory)
    failToAllocate(bytes, purpose);
  return memory;
}

int32_t thunderc_rt_fail(Call *call, int32_t kind, const char *message,
                         int64_t value) {
  static constexpr thunderc_status statuses[] = {THUNDERC_INDEX_OUT_OF_RANGE,
                                                 THUNDERC_DIVISION_BY_ZERO,
                                                 THUNDERC_ASSERTION_FAILED};
  const char *hole = strstr(message, "{}");
  if (!hole)
    return call->fail(statuses[kind], "%s", message);
  return call->fail(statuses[kind], "%.*s%" PRId64 "%s",
                    static_cast<int>(hole - message), message, value, hole + 2);
}
