//===- State.cpp - The C interface's functions for state ------------------===//

#include "Library/Instance.h"

using namespace thunderc;
using namespace thunderc::runtime;

/// Users do not see the bound on the static caches.
static size_t countVisibleState() {
  return describeState().size() - (chosen->measurer != nullptr);
}

static thunderc_status create(thunderc_instance **instance,
                              thunderc_context *context) {
  Call call(*chosen, context);
  if (!instance)
    return call.fail(THUNDERC_INVALID_ARGUMENT, "instance is null");
  *instance = call.status ? nullptr : createInstance(call);
  return call.status;
}

static thunderc_status reset(thunderc_context *context) {
  Call call(*chosen, context);
  return openMachine(call) ? call.status : Lease(call).reset();
}

static thunderc_status copyState(thunderc_instance *to,
                                 thunderc_context *context) {
  Call call(*chosen, context);
  openMachine(call);
  Lease source(call);
  thunderc_instance *from = source.instance;
  if (source.prepare() || (to = orDefault(call, to)) == from)
    return call.status;
  Lease target(call, to);
  if (target.allocate())
    return call.status;
  if (to->device.id != from->device.id)
    return call.fail(THUNDERC_INVALID_ARGUMENT,
                     "the instances are on cuda:%d and cuda:%d",
                     from->device.id, to->device.id);
  to->isStale = from->isStale || to->loans > 0;
  to->isReady |= !Device::run(call, [&] {
    if (from->bytes)
      Device::copy(call, to->row(), from->row());
    if (!to->isReady)
      Device::wait(call);
  });
  return call.status;
}

static thunderc_status getState(const char *name, thunderc_tensor *tensor,
                                thunderc_context *context) {
  Call call(*chosen, context);
  if (!name || !tensor)
    return call.fail(THUNDERC_INVALID_ARGUMENT, "name or tensor is null");
  openMachine(call);
  Lease lease(call);
  if (lease.prepare())
    return call.status;
  for (const thunderc_value &value :
       std::span(lease.instance->tensors(), countVisibleState()))
    if (strcmp(value.name, name) == 0) {
      ++lease.instance->loans;
      lease.instance->isStale = true;
      *tensor = value.as.tensor;
      return THUNDERC_OK;
    }
  return call.fail(THUNDERC_INVALID_ARGUMENT, "the state has no '%s'", name);
}

static void releaseState(thunderc_instance *instance) {
  // One release too many must not hide a later loan.
  if ((instance || (instance = defaultInstance)) && --instance->loans < 0)
    ++instance->loans;
}

static thunderc_status runWithState(Invocation &call) {
  Lease lease(call);
  if (lease.prepare() || (chosen->measurer && lease.instance->isStale &&
                          lease.runOwn(*chosen->measurer, {})))
    return call.status;
  // A call that fails may have written to a cache, without raising the bound.
  lease.instance->isStale |= lease.run(call) != THUNDERC_OK;
  return call.status;
}

extern "C" const InstanceFunctions thunderc_rt_instances = {
    .install =
        [](thunderc_library &interface) {
          interface.state = describeState().data();
          interface.num_state = countVisibleState();
          interface.create_instance = create;
          interface.destroy_instance = destroyInstance;
          interface.reset = reset;
          interface.copy_state = copyState;
          interface.get_state = getState;
          interface.release_state = releaseState;
        },
    .run = runWithState,
    .unload = [] { destroyInstance(defaultInstance); }};
