//===- Devices.cpp - Entry points for devices and contexts ----------------===//

#include "Driver.h"
#include "Memory.h"

#include <cfenv>
#include <fstream>
#include <mutex>

using namespace standin;

// Never destroyed: libraries call the driver while the process exits.
static Driver *theDriver;
static thread_local Context *contextStack[64];
static thread_local unsigned contextDepth;

static std::string_view setting(const char *name, const char *fallback) {
  const char *value = getenv(concat("STANDIN_", name).c_str());
  return value ? value : fallback;
}

static uint64_t numberSetting(const char *name, const char *fallback) {
  char *end;
  uint64_t value = strtoull(setting(name, fallback).data(), &end, 10);
  if (*end)
    fault(Status::InvalidValue, "STANDIN_", name, " is not a number");
  return value;
}

Driver::Driver()
    : capability(numberSetting("CAPABILITY", "80")),
      memorySize(numberSetting("MEMORY", "17179869184")),
      seed(numberSetting("SEED", "0")) {
  const std::map<std::string_view, Order> orders = {
      {"forward", Order::Forward},
      {"backward", Order::Backward},
      {"shuffled", Order::Shuffled}};
  auto found = orders.find(setting("ORDER", "shuffled"));
  if (found == orders.end())
    fault(Status::InvalidValue,
          "STANDIN_ORDER is not forward, backward or shuffled");
  order = found->second;
  for (int device = 0, count = numberSetting("DEVICES", "1"); device < count;
       ++device)
    contexts.emplace_back(device);
}

Driver &standin::driver() {
  if (!theDriver)
    fault(Status::NotInitialized, "cuInit has not succeeded");
  return *theDriver;
}

static Context *topContext() {
  return contextDepth ? contextStack[contextDepth - 1] : nullptr;
}

Context &standin::currentContext() {
  Context *context = topContext();
  if (!context || !context->references)
    fault(Status::InvalidContext, "no context is current");
  if (context->failure != Status::Success)
    refuse(context->failure);
  return *context;
}

void standin::report(const char *source, const Error &error) {
  if (!error.isFault)
    return;
  std::string text =
      concat("stand-in: fault in ", source, ": ", error.message, "\n");
  fputs(text.c_str(), stderr);
  std::ofstream(setting("FAULTS", "/dev/null").data(), std::ios::app) << text;
}

Status standin::enter(const char *name, const Work &body) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  // The caller's rounding and flushing must not reach the device.
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  Status status = Status::Success;
  try {
    body();
  } catch (const Error &error) {
    report(name, error);
    status = error.status;
  }
  fesetenv(&callers);
  return status;
}

static Context &contextOf(int device) {
  if (static_cast<size_t>(device) >= driver().contexts.size())
    refuse(Status::InvalidDevice);
  return driver().contexts[device];
}

extern "C" {

Status cuInit(unsigned flags) {
  return enter(__func__, [&] {
    if (theDriver)
      return;
    auto created = std::make_unique<Driver>();
    if (created->contexts.empty())
      refuse(Status::NoDevice);
    theDriver = created.release();
  });
}

Status cuDriverGetVersion(int *version) {
  return enter(__func__, [&] { *version = numberSetting("VERSION", "13000"); });
}

Status cuGetErrorString(Status status, const char **text) {
  switch (status) {
#define STATUS(name, value, description)                                       \
  case Status::name:                                                           \
    *text = description;                                                       \
    return Status::Success;
#include "Statuses.def"
  }
  *text = nullptr;
  return Status::InvalidValue;
}

Status cuDeviceGetCount(int *count) {
  return enter(__func__, [&] { *count = driver().contexts.size(); });
}

Status cuDeviceGet(int *device, int ordinal) {
  return enter(__func__, [&] { *device = contextOf(ordinal).device; });
}

Status cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { CapabilityMajor = 75, CapabilityMinor = 76 };
  return enter(__func__, [&] {
    contextOf(device);
    if (attribute != CapabilityMajor && attribute != CapabilityMinor)
      fault(Status::InvalidValue, "unknown attribute ", attribute);
    *value = attribute == CapabilityMajor ? driver().capability / 10
                                          : driver().capability % 10;
  });
}

Status cuDevicePrimaryCtxRetain(Context **context, int device) {
  return enter(__func__, [&] {
    *context = &contextOf(device);
    ++(*context)->references;
  });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
  return enter(__func__, [&] {
    if (!contextOf(device).references)
      fault(Status::InvalidContext, "the context is not retained");
    --contextOf(device).references;
  });
}

Status cuCtxPushCurrent_v2(Context *context) {
  return enter(__func__, [&] {
    if (!context || !context->references ||
        contextDepth == std::size(contextStack))
      fault(Status::InvalidContext,
            "the context is not retained, or contexts are never popped");
    contextStack[contextDepth++] = context;
  });
}

Status cuCtxPopCurrent_v2(Context **context) {
  return enter(__func__, [&] {
    if (!contextDepth)
      fault(Status::InvalidContext, "no context is current");
    if (context)
      *context = topContext();
    --contextDepth;
  });
}

Status cuCtxGetCurrent(Context **context) {
  return enter(__func__, [&] { *context = topContext(); });
}

Status cuCtxGetDevice(int *device) {
  return enter(__func__, [&] {
    if (!topContext())
      refuse(Status::InvalidContext);
    *device = topContext()->device;
  });
}

Status cuCtxSynchronize() {
  return enter(__func__, [] {
    forbidCapture("synchronising", /*isMerelyUnsafe=*/false);
    ++driver().counters["synchronizations"];
    currentContext().synchronize();
  });
}

/// For tests. docs/testing.md lists the counters.
int64_t standInCount(const char *name) {
  int64_t count = 0;
  enter(__func__, [&] {
    if (!theDriver)
      return;
    count = theDriver->counters[name];
    if (name == std::string_view("bytes"))
      for (const Context &context : theDriver->contexts)
        count += bytesInUse(context.device);
    if (name == std::string_view("pending"))
      for (const Context &context : theDriver->contexts)
        for (const auto &stream : context.streams)
          count += stream->pending.size();
  });
  return count;
}

} // extern "C"
