//===- Instance.cpp - One copy of a library's state -----------------------===//

#include "Library/Instance.h"
#include "Core/Exit.h"

#include <new>

using namespace thunderc;
using namespace thunderc::runtime;

thunderc_instance *runtime::createInstance(Call &call) {
  size_t bytes = sizeof(thunderc_instance) + describeState().size_bytes();
  void *memory = call.allocate(bytes, "an instance");
  return memory ? new (memory) thunderc_instance{.owner = chosen} : nullptr;
}

void runtime::destroyInstance(thunderc_instance *instance) {
  if (instance && instance->memory)
    Device::release(instance->memory, instance->device);
  free(instance);
}

thunderc_instance *runtime::orDefault(Call &call, thunderc_instance *instance) {
  if (instance || (instance = defaultInstance.load(std::memory_order_acquire)))
    return instance;
  watchForExit();
  thunderc_instance *made = createInstance(call);
  if (!made || defaultInstance.compare_exchange_strong(instance, made))
    return made;
  destroyInstance(made);
  return instance;
}

Lease::Lease(Call &call, thunderc_instance *given) : call(call) {
  if (call.status || !(given = orDefault(call, given)))
    return;
  if (given->owner != chosen)
    call.fail(THUNDERC_INVALID_CONTEXT,
              "the instance was made by another library");
  else if (given->isInUse.exchange(true, std::memory_order_acquire))
    call.fail(THUNDERC_BUSY, "another call is using this state; give each "
                             "thread an instance of its own");
  else
    instance = given;
}

void Lease::layOut() {
  // This fails while a CUDA graph is captured, which would otherwise reset the
  // state in each replay.
  Device::wait(call);
  std::span tensors(instance->tensors(), describeState().size());
  memcpy(tensors.data(), describeState().data(), tensors.size_bytes());
  int64_t &bytes = instance->bytes = 0;
  for (thunderc_value &value : tensors) {
    value.as.tensor.byte_offset = bytes;
    bytes += __builtin_align_up(spanBytes(value.as.tensor),
                                Device::workspaceAlignment);
  }
  if (call.status || !(instance->memory = Device::allocate(call, bytes))) {
    call.failToAllocate(bytes, "the state");
    return;
  }
  instance->device = call.device;
  for (thunderc_value &value : tensors) {
    thunderc_tensor &tensor = value.as.tensor;
    tensor.data = static_cast<char *>(instance->memory) + tensor.byte_offset;
    tensor.byte_offset = 0;
    tensor.device = call.device;
  }
}

thunderc_status Lease::allocate() {
  if (call.status)
    return call.status;
  if (!instance->memory)
    return Device::run(call, [&] { layOut(); });
  call.device = instance->device;
  return THUNDERC_OK;
}

thunderc_status Lease::run(Invocation &invocation) {
  for (size_t slot = 0; slot < invocation.entry.numArgumentSlots; ++slot) {
    const Slot &expected = invocation.slots[slot];
    if (!expected.isState())
      continue;
    Binding &binding = invocation.bindings[slot];
    binding.value = instance->tensors() + expected.state;
    binding.begin = reinterpret_cast<uintptr_t>(invocation.outer(slot).data);
    binding.end = binding.begin + expected.bytes;
  }
  return invocation.run();
}

thunderc_status Lease::runOwn(const Entry &entry,
                              std::span<thunderc_value> results) {
  // The caller's workspace and observer are for the caller's entry.
  thunderc_context context = {.size = sizeof(context),
                              .stream = call.stream(),
                              .threads =
                                  call.context ? call.context->threads : 0};
  Invocation own(*chosen, entry, &context);
  own.weights = call.weights;
  own.device = instance->device;
  own.results = results;
  bool isLent = instance->loans > 0;
  if (own.checkContext() || own.bind({}) || run(own))
    return call.fail(own.status, "%s", context.message);
  instance->isStale = isLent;
  return THUNDERC_OK;
}

thunderc_status Lease::reset() {
  if (allocate() || runOwn(*chosen->initializer,
                           {instance->tensors(), describeState().size()}))
    return call.status;
  // The first reset is implicit, so the caller would not know to wait for it
  // before using another stream.
  if (!instance->isReady)
    instance->isReady = !Device::run(call, [&] { Device::wait(call); });
  return call.status;
}
