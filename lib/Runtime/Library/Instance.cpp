//===- Instance.cpp - Copies of a library's state -------------------------===//

#include "Core/Exit.h"
#include "Library/Library.h"

#include <new>

using namespace thunderc;
using namespace thunderc::runtime;

/// Its tensors follow it in memory.
struct thunderc_instance {
  thunderc_value *tensors() {
    return reinterpret_cast<thunderc_value *>(this + 1);
  }
  /// All their elements, as a row of bytes.
  thunderc_tensor row() const {
    return {.data = memory,
            .device = device,
            .ndim = 1,
            .dtype = {THUNDERC_DTYPE_UINT, 8, 1},
            .shape = &bytes};
  }

  const Library *owner;
  std::atomic<bool> isInUse;
  /// False until the tensors first have values.
  bool isReady;
  /// Whether the measurer has to run before the next call.
  bool isStale;
  /// The tensors that get_state has given out, less those released.
  std::atomic<int64_t> loans;
  /// Null until the first use.
  void *memory;
  int64_t bytes;
  thunderc_device device;
};

/// For calls that name no instance.
static std::atomic<thunderc_instance *> ownInstance;

static std::span<const thunderc_value> describeState() {
  const thunderc_signature &signature = chosen->initializer->signature;
  return {signature.results, signature.num_results};
}

static size_t countVisibleState() {
  return describeState().size() - (chosen->measurer != nullptr);
}

/// Null after a failure.
static thunderc_instance *create(Call &call) {
  size_t bytes = sizeof(thunderc_instance) + describeState().size_bytes();
  if (void *memory = allocate(bytes))
    return new (memory) thunderc_instance{.owner = chosen};
  call.fail(THUNDERC_OUT_OF_MEMORY, "out of memory");
  return nullptr;
}

static void destroy(thunderc_instance *instance) {
  if (instance && instance->memory)
    Device::release(instance->memory, instance->device);
  free(instance);
}

/// Null after a failure.
static thunderc_instance *orOwn(Call &call, thunderc_instance *instance) {
  if (instance || (instance = ownInstance.load(std::memory_order_acquire)))
    return instance;
  watchForExit();
  thunderc_instance *made = create(call);
  if (!made || ownInstance.compare_exchange_strong(instance, made))
    return made;
  destroy(made);
  return instance;
}

namespace {
/// Has an instance to itself while it lives, or else fails the call. Each
/// function returns the call's status, and does nothing after a failure.
class Lease {
public:
  Lease(Call &call, thunderc_instance *given) : call(call) {
    if (call.status || !(given = orOwn(call, given)))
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
  explicit Lease(Call &call)
      : Lease(call, call.given(&thunderc_context::instance)) {}
  Lease(const Lease &) = delete;
  Lease &operator=(const Lease &) = delete;
  ~Lease() {
    if (instance)
      instance->isInUse.store(false, std::memory_order_release);
  }

  /// Gives the instance memory if it has none, and fixes the call's device.
  thunderc_status allocate();
  thunderc_status reset();
  /// Binds the state to an entry's slots, and runs that.
  thunderc_status run(Invocation &invocation);
  /// Runs the initializer or the measurer.
  thunderc_status runOwn(const Entry &entry, std::span<thunderc_value> results);
  /// Resets an instance that has never been used.
  thunderc_status prepare() {
    return allocate() || instance->isReady ? call.status : reset();
  }

  thunderc_instance *instance = nullptr;

private:
  void layOut();

  Call &call;
};
} // namespace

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
    call.fail(THUNDERC_OUT_OF_MEMORY, "cannot allocate %zu bytes of state",
              static_cast<size_t>(bytes));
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
  // The caller cannot know to wait for this, before it uses another stream.
  if (!instance->isReady)
    instance->isReady = !Device::run(call, [&] { Device::wait(call); });
  return call.status;
}

static thunderc_status createInstance(thunderc_instance **instance,
                                      thunderc_context *context) {
  Call call(*chosen, context);
  if (!instance)
    return call.fail(THUNDERC_INVALID_ARGUMENT, "instance is null");
  *instance = call.status ? nullptr : create(call);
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
  if (source.prepare() || (to = orOwn(call, to)) == from)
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
  if ((instance || (instance = ownInstance)) && --instance->loans < 0)
    ++instance->loans;
}

static thunderc_status runWithState(Invocation &call) {
  Lease lease(call);
  if (lease.prepare() || (chosen->measurer && lease.instance->isStale &&
                          lease.runOwn(*chosen->measurer, {})))
    return call.status;
  // A call that fails may have written to a cache, but not yet to the bound.
  lease.instance->isStale |= lease.run(call) != THUNDERC_OK;
  return call.status;
}

extern "C" const InstanceFunctions thunderc_rt_instances = {
    .install =
        [](thunderc_library &interface) {
          interface.state = describeState().data();
          interface.num_state = countVisibleState();
          interface.create_instance = createInstance;
          interface.destroy_instance = destroy;
          interface.reset = reset;
          interface.copy_state = copyState;
          interface.get_state = getState;
          interface.release_state = releaseState;
        },
    .run = runWithState,
    .unload = [] { destroy(ownInstance); }};
