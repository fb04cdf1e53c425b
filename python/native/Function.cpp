//===- Function.cpp - An entry, called from Python ------------------------===//

#include "Function.h"
#include "Operators.h"
#include "ToPython.h"
#include "thunderc/Runtime/HugePages.h"
#include "thunderc/Runtime/Strided.h"
#include "thunderc/Runtime/Values.h"

#include <algorithm>
#include <chrono>

using namespace thunderc;
using namespace thunderc::python;

/// A call that is over in this time keeps the GIL, since getting it back from a
/// busy thread takes milliseconds.
static constexpr std::chrono::microseconds quickCall(20);
/// With more data than this, a quick call may have skipped a long branch.
static constexpr size_t quickCallBytes = 32 << 10;

Function::Function(std::shared_ptr<Instance> shared,
                   const thunderc_signature &entry)
    : instance(std::move(shared)), library(*instance->library), entry(entry),
      name(&entry == library.api().signature ? nullptr : entry.name),
      bytes(entry.workspace_size), isSymbolic(entry.num_sizes != 0) {
  for (const thunderc_value &state : library.state())
    survey(state, 0);
  for (const thunderc_value &argument :
       std::span(signature().arguments, signature().num_arguments))
    survey(argument, 0);
  for (const thunderc_value &result :
       std::span(signature().results, signature().num_results))
    survey(result, 0);

  // The context and the machine are checked before the arguments.
  thunderc_context context = makeContext();
  thunderc_status status =
      library.api().plan(nullptr, 0, nullptr, 0, nullptr, &context);
  if (status != THUNDERC_OK && status != THUNDERC_INVALID_ARGUMENT &&
      status != THUNDERC_GUARD_FAILED)
    raise(status, context.message);
}

void Function::survey(const thunderc_value &value, int level) {
  writesArguments |= (value.flags & THUNDERC_WRITTEN) != 0;
  readsOffsets |= (value.flags & THUNDERC_STARTS_STORAGE) != 0;
  if (value.kind == THUNDERC_TENSOR && !isSymbolic)
    bytes += runtime::spanBytes(value.as.tensor);
  if (runtime::isCollection(value))
    depth = std::max(depth, level + 1);
  for (const thunderc_value &item : runtime::itemsOf(value))
    survey(item, level + 1);
}

/// Where results are to be made: a GPU's ordinal, or `host`.
int Function::chooseGpu(Converter &converter) const {
  if (signature().device.type != THUNDERC_DEVICE_CUDA)
    return host;
  // Only PyTorch's stream and allocator are known here.
  if (converter.sawOtherGpuTensor)
    raise(THUNDERC_INVALID_ARGUMENT,
          "an array on a GPU has to be a torch tensor; torch.from_dlpack makes "
          "one with no copy");
  if (converter.sawTensor())
    return converter.gpu;
  return static_cast<int>(
      PyLong_AsLong(converter.framework().helper.attribute("default_gpu")()));
}

Object Function::allocate(const Framework &framework, int gpu, size_t index,
                          const thunderc_value &like) {
  Allocator &allocator =
      allocators.try_emplace({&framework, gpu}, signature().num_results + 1)
          .first->second[index];
  std::span shape = runtime::shapeOf(like.as.tensor),
            strides(like.as.tensor.strides, shape.size());
  if (!allocator.function ||
      (isSymbolic && !(std::ranges::equal(allocator.shape, shape) &&
                       std::ranges::equal(allocator.strides, strides)))) {
    const Object &helper = framework.helper;
    Object spec = specOf(like);
    Object made = gpu == host ? helper.attribute("allocator")(spec)
                              : helper.attribute("gpu_allocator")(
                                    spec, Object(PyLong_FromLong(gpu)));
    allocator = {Object::borrow(PyTuple_GetItem(made, 0)),
                 Object::borrow(PyTuple_GetItem(made, 1)),
                 {shape.begin(), shape.end()},
                 {strides.begin(), strides.end()}};
  }
  // Another thread may replace the allocator while it runs.
  Object function = Object::borrow(allocator.function),
         arguments = Object::borrow(allocator.arguments);
  return Object(PyObject_CallObject(function, arguments));
}

/// The workspace goes back to PyTorch before the kernels have run. That is safe
/// because its next user will be on the same stream, or in the same graph.
void Function::prepareGpu(Converter &converter, int gpu, size_t workspaceSize,
                          thunderc_context &context) {
  const Torch &torch = Torch::get();
  context.stream = torch.currentStream(gpu);
  if (workspaceSize == 0)
    return;
  const int64_t length = static_cast<int64_t>(workspaceSize), stride = 1;
  thunderc_value workspace = {},
                 like = {.kind = THUNDERC_TENSOR,
                         .as = {.tensor = {.ndim = 1,
                                           .dtype = {THUNDERC_DTYPE_UINT, 8, 1},
                                           .shape = &length,
                                           .strides = &stride}}};
  converter.convertResult(workspace,
                          allocate(torch, gpu, signature().num_results, like));
  context.workspace = runtime::firstElement(workspace.as.tensor);
  context.workspace_size = workspaceSize;
}

/// The library has filled in `result`: an alias if it could, or else a copy.
Object Function::deliverView(Converter &converter, thunderc_value &result,
                             size_t index) {
  const Framework &framework = converter.framework();
  const thunderc_tensor &tensor = result.as.tensor;
  bool isEmpty = runtime::spanBytes(tensor) == 0;
  if (result.flags & THUNDERC_VIEW && !isEmpty &&
      framework.owns(objectOf(*result.base))) {
    int64_t offset = runtime::firstElement(tensor) -
                     runtime::firstElement(result.base->as.tensor);
    return framework.helper.attribute("view")(
        objectOf(*result.base), specOf(result),
        Object(PyLong_FromLongLong(offset)));
  }
  int gpu = runtime::isOnGpu(tensor) ? tensor.device.id : host;
  if (gpu != host && !isEmpty)
    return framework.helper.attribute("copy_on_gpu")(capsuleOfBytes(tensor),
                                                     specOf(result));
  thunderc_value copy = {};
  converter.convertResult(copy, allocate(framework, gpu, index, result));
  if (!isEmpty)
    runtime::copyElements(copy.as.tensor, tensor);
  return Object::borrow(objectOf(copy));
}

/// Adds to `list` the torch tensors in `given` that the program writes to.
static void collectWritten(PyObject *list, const thunderc_value &given,
                           const thunderc_value &expected) {
  const Torch *torch = Torch::ifImported();
  if (expected.flags & THUNDERC_WRITTEN && given.kind == THUNDERC_TENSOR &&
      torch && torch->owns(objectOf(given)))
    check(PyList_Append(list, objectOf(given)));
  if (!runtime::isCollection(given))
    return;
  for (size_t index = 0;
       const thunderc_value &item : runtime::itemsOf(expected))
    if (const thunderc_value *match =
            runtime::matchingItem(given, expected, index++))
      collectWritten(list, *match, item);
}

/// Nothing if there are none. It raises if PyTorch would not write to one.
static Object findWritten(std::span<const thunderc_value> given,
                          const thunderc_signature &signature) {
  Object list(PyList_New(0));
  for (size_t index = 0;
       index < std::min(given.size(), signature.num_arguments); ++index)
    collectWritten(list, given[index], signature.arguments[index]);
  if (PyList_Size(list) == 0)
    return {};
  Torch::get().helper.attribute("check_writable")(list);
  return list;
}

static bool mayHaveWritten(thunderc_status status) {
  return status == THUNDERC_OK || status == THUNDERC_DEVICE_ERROR ||
         status == THUNDERC_INCOMPLETE || status == THUNDERC_OPERATOR_FAILED ||
         (status >= THUNDERC_INDEX_OUT_OF_RANGE &&
          status <= THUNDERC_ASSERTION_FAILED);
}

Function::Results Function::makeResults(Converter &converter) const {
  size_t count = signature().num_results;
  return {converter.allocate<thunderc_value>(count).data(),
          {&library.api(), count}};
}

Function::Plan Function::plan(Converter &converter,
                              std::span<const thunderc_value> arguments) const {
  Plan plan{makeResults(converter)};
  std::span results(plan.results.get(), signature().num_results);
  thunderc_context context = makeContext();
  if (thunderc_status status =
          library.api().plan(arguments.data(), arguments.size(), results.data(),
                             results.size(), &plan.workspaceSize, &context))
    raise(status, context.message);
  return plan;
}

size_t Function::workspaceSizeFor(PyObject *tuple) const {
  Converter converter(isGuarded());
  return plan(converter, converter.convertItems(tuple, depth)).workspaceSize;
}

void Function::takeVerdict() const {
  const thunderc_library &api = library.api();
  thunderc_context context = makeContext();
  if (runtime::covers(&api, &thunderc_library::take_verdict) &&
      api.take_verdict)
    if (thunderc_status status = api.take_verdict(&context))
      raise(status, context.message);
}

/// A call on little data may still take long, so the GIL is
/// released until one has been seen to be quick, and the next must be like it.
thunderc_status Function::run(std::span<const thunderc_value> arguments,
                              std::span<thunderc_value> results,
                              thunderc_context &context) {
  auto call = [&] {
    return library.api().call(arguments.data(), arguments.size(),
                              results.data(), results.size(), &context);
  };
  if (isQuick)
    return call();
  using Clock = std::chrono::steady_clock;
  bool takesFixedTime = !isSymbolic && bytes < quickCallBytes &&
                        !hasFlag(THUNDERC_LOOPS) &&
                        signature().device.type == THUNDERC_DEVICE_CPU;
  PyThreadState *state = PyEval_SaveThread();
  Clock::time_point start = takesFixedTime ? Clock::now() : Clock::time_point();
  thunderc_status status = call();
  bool wasQuick = takesFixedTime && status == THUNDERC_OK &&
                  Clock::now() - start < quickCall;
  PyEval_RestoreThread(state);
  isQuick |= wasQuick;
  return status;
}

Object Function::call(PyObject *tuple) {
  Converter converter(isGuarded());
  converter.keepsOffsets = readsOffsets;
  std::span arguments = converter.convertItems(tuple, depth);
  int gpu = chooseGpu(converter);
  std::span expected(signature().results, signature().num_results);
  Plan planned = isSymbolic ? plan(converter, arguments)
                            : Plan{.workspaceSize = signature().workspace_size};
  Results owner = makeResults(converter);
  std::span results(owner.get(), expected.size());
  for (size_t index = 0; index < results.size(); ++index)
    if (expected[index].kind == THUNDERC_TENSOR &&
        !isInNumpy(expected[index].as.tensor.dtype) &&
        &converter.framework() != Torch::ifImported())
      raise(THUNDERC_INVALID_ARGUMENT,
            (std::string("a result is ") +
             runtime::dtypeName(expected[index].as.tensor.dtype).data() +
             ", which NumPy does not have: pass torch tensors")
                .c_str());
  for (size_t index = 0; index < results.size(); ++index)
    if (expected[index].kind == THUNDERC_TENSOR &&
        !(expected[index].flags & (THUNDERC_VIEW | THUNDERC_SIZED_BY_DATA))) {
      converter.convertResult(results[index],
                              allocate(converter.framework(), gpu, index,
                                       isSymbolic ? planned.results.get()[index]
                                                  : expected[index]));
      if (const thunderc_tensor &made = results[index].as.tensor;
          gpu == host && (isSymbolic || bytes >= quickCallBytes))
        runtime::adviseHugePages(made.data, runtime::spanBytes(made));
    }

  thunderc_context context = makeContext();
  if (gpu != host)
    prepareGpu(converter, gpu, planned.workspaceSize, context);
  Object written =
      writesArguments ? findWritten(arguments, signature()) : Object();
  if (const Torch *torch = Torch::ifImported(); torch && instance->threads == 0)
    torch->applyThreadCount();
  thunderc_generator ofTorch = {};
  if (instance->generator) {
    context.generator = &*instance->generator;
  } else if (hasFlag(THUNDERC_RANDOM) && Torch::ifImported()) {
    ofTorch.seed = PyLong_AsUnsignedLongLongMask(
        Torch::get().helper.attribute("draw_seed")());
    context.generator = &ofTorch;
  }
  Operators served(operators, converter, context);
  thunderc_status status = run(arguments, results, context);
  if (written && mayHaveWritten(status))
    Torch::get().helper.attribute("mark_written")(written);
  if (status != THUNDERC_OK)
    served.raise(status, context.message);
  if (gpu != host)
    instance->gpu = gpu;

  std::span objects = converter.allocate<PyObject *>(results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    thunderc_value &result = results[index];
    // A later result may be a view of one that is delivered here.
    if (!result.user)
      result.user = converter.keep(result.kind == THUNDERC_TENSOR
                                       ? deliverView(converter, result, index)
                                       : toPython(result, {}));
    objects[index] = objectOf(result);
  }
  return toPython(*signature().returned, objects);
}
