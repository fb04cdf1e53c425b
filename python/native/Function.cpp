// H A loaded library, called from Python

#include "Function.h"
#include "ToPython.h"
#include "thunderc/Runtime/Strided.h"
#include "thunderc/Runtime/Values.h"

using namespace thunderc;
using namespace thunderc::python;

/// A call on less data than this keeps the GIL: it is over in microseconds,
/// while getting the GIL back from a busy thread takes milliseconds.
static constexpr size_t longCallBytes = 32 << 10;

[[noreturn]] static void raise(thunderc_status status, const char *message) {
  Object type = import("thunderc._errors")
                    .attribute("class_of")(Object(PyLong_FromLong(status)));
  PyErr_Format(type, "%s", message);
  throw PythonError();
}

Function::Function(const std::string &path, int threads,
                   const std::string &weights)
    : library(path), threads(threads), bytes(signature().workspace_size) {
  library.openWeights(weights);
  for (const thunderc_value &argument :
       std::span(signature().arguments, signature().num_arguments))
    survey(argument, 0);
  for (const thunderc_value &result :
       std::span(signature().results, signature().num_results))
    survey(result, 0);

  // The context and the machine are checked before the arguments.
  thunderc_context context = {.size = sizeof(context),
                              .threads = threads,
                              .weights = library.weights()};
  thunderc_status status =
      library.api().plan(nullptr, 0, nullptr, 0, nullptr, &context);
  if (status != THUNDERC_OK && status != THUNDERC_INVALID_ARGUMENT &&
      status != THUNDERC_GUARD_FAILED)
    raise(status, context.message);
}

void Function::survey(const thunderc_value &value, int level) {
  writesArguments |= (value.flags & THUNDERC_WRITTEN) != 0;
  if (value.kind == THUNDERC_TENSOR)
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

Object Function::allocate(const Framework &framework, int gpu, size_t index) {
  size_t numResults = signature().num_results;
  Allocator &allocator =
      allocators.try_emplace({&framework, gpu}, numResults + 1)
          .first->second[index];
  if (!allocator.function) {
    const Object &helper = framework.helper;
    Object ordinal(PyLong_FromLong(gpu)), made;
    if (index == numResults)
      made = helper.attribute("workspace_allocator")(
          Object(PyLong_FromSize_t(signature().workspace_size)), ordinal);
    else if (Object spec = specOf(signature().results[index]); gpu == host)
      made = helper.attribute("allocator")(spec);
    else
      made = helper.attribute("gpu_allocator")(spec, ordinal);
    // Another thread may have got here first, and be using its allocator.
    if (!allocator.function)
      allocator = {Object::borrow(PyTuple_GetItem(made, 0)),
                   Object::borrow(PyTuple_GetItem(made, 1))};
  }
  return Object(PyObject_CallObject(allocator.function, allocator.arguments));
}

/// The workspace goes back to PyTorch before the kernels have run. That is safe
/// because its next user will be on the same stream, or in the same graph.
void Function::prepareGpu(Converter &converter, int gpu,
                          thunderc_context &context) {
  const Torch &torch = Torch::get();
  context.stream = torch.currentStream(gpu);
  if (signature().workspace_size == 0)
    return;
  thunderc_value workspace = {};
  converter.convertResult(workspace,
                          allocate(torch, gpu, signature().num_results));
  context.workspace = runtime::firstElement(workspace.as.tensor);
  context.workspace_size = signature().workspace_size;
}

/// The library has filled in `result`: an alias if it could, or else a copy.
Object Function::deliverView(Converter &converter, thunderc_value &result,
                             size_t index) {
  const Framework &framework = converter.framework();
  const thunderc_tensor &tensor = result.as.tensor;
  bool isEmpty = runtime::spanBytes(signature().results[index].as.tensor) == 0;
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
  converter.convertResult(copy, allocate(framework, gpu, index));
  if (!isEmpty)
    runtime::copyElements(copy.as.tensor, tensor);
  return Object::borrow(objectOf(copy));
}

/// Adds to `list` the torch tensors in `given` that the program writes to.
static void collectWritten(PyObject *list, const thunderc_value &given,
                           const thunderc_value &expected) {
  const Torch *torch = Torch::ifImported();
  if (expected.flags & THUNDERC_WRITTEN && torch &&
      torch->owns(objectOf(given)))
    check(PyList_Append(list, objectOf(given)));
  for (size_t index = 0;
       const thunderc_value &item : runtime::itemsOf(expected))
    if (const thunderc_value *match =
            runtime::matchingItem(given, expected, index++))
      collectWritten(list, *match, item);
}

static void markWritten(std::span<const thunderc_value> given,
                        const thunderc_signature &signature) {
  Object list(PyList_New(0));
  for (size_t index = 0; index < given.size(); ++index)
    collectWritten(list, given[index], signature.arguments[index]);
  if (PyList_Size(list) > 0)
    Torch::get().helper.attribute("mark_written")(list);
}

static bool mayHaveWritten(thunderc_status status) {
  return status == THUNDERC_OK || status == THUNDERC_DEVICE_ERROR ||
         (status >= THUNDERC_INDEX_OUT_OF_RANGE &&
          status <= THUNDERC_ASSERTION_FAILED);
}

Object Function::call(PyObject *tuple) {
  Converter converter(isGuarded());
  std::span arguments = converter.convertItems(tuple, depth);
  int gpu = chooseGpu(converter);
  std::span expected(signature().results, signature().num_results);
  std::span results = converter.allocate<thunderc_value>(expected.size());
  for (size_t index = 0; index < results.size(); ++index)
    if (expected[index].kind == THUNDERC_TENSOR &&
        !(expected[index].flags & THUNDERC_VIEW))
      converter.convertResult(results[index],
                              allocate(converter.framework(), gpu, index));
  auto release = [&](thunderc_value *first) {
    library.api().release(first, results.size());
  };
  std::unique_ptr<thunderc_value, decltype(release)> releaser(results.data(),
                                                              release);

  thunderc_context context = {.size = sizeof(context),
                              .threads = threads,
                              .weights = library.weights()};
  if (gpu != host)
    prepareGpu(converter, gpu, context);
  PyThreadState *state = bytes >= longCallBytes ? PyEval_SaveThread() : nullptr;
  thunderc_status status =
      library.api().call(arguments.data(), arguments.size(), results.data(),
                         results.size(), &context);
  if (state)
    PyEval_RestoreThread(state);
  if (writesArguments && mayHaveWritten(status))
    markWritten(arguments, signature());
  if (status != THUNDERC_OK)
    raise(status, context.message);

  std::span objects = converter.allocate<PyObject *>(results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    thunderc_value &result = results[index];
    if (result.user)
      objects[index] = objectOf(result);
    else
      objects[index] = converter.keep(
          result.kind == THUNDERC_TENSOR ? deliverView(converter, result, index)
                                         : toPython(result, {}));
  }
  return toPython(*signature().returned, objects);
}
