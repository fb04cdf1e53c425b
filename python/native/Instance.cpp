//===- Instance.cpp - A loaded library, with one copy of its state --------===//

#include "Instance.h"
#include "ToPython.h"
#include "thunderc/Runtime/SplitMix.h"
#include "thunderc/Runtime/Values.h"

using namespace thunderc;
using namespace thunderc::python;

void python::raise(thunderc_status status, const char *message) {
  Object type = import("thunderc._errors")
                    .attribute("class_of")(Object(PyLong_FromLong(status)));
  PyErr_Format(type, "%s", message);
  throw PythonError();
}

Object python::borrowTensor(const thunderc_value &value, PyObject *owner,
                            const Framework &usual) {
  const thunderc_tensor &tensor = value.as.tensor;
  bool isOnGpu = runtime::isOnGpu(tensor);
  const Framework &framework =
      isOnGpu || !isInNumpy(tensor.dtype) ? Torch::get() : usual;
  return framework.helper.attribute("borrow")(
      owner, Object(PyLong_FromVoidPtr(tensor.data)), specOf(value),
      isOnGpu ? Py_True : Py_False);
}

Instance::Instance(std::shared_ptr<LoadedLibrary> loaded, int threads)
    : library(std::move(loaded)), threads(threads) {
  // Not the library's own, which every load of the same file would share.
  thunderc_instance *made = nullptr;
  use([&](thunderc_context *context) {
    return library->api().create_instance(&made, context);
  });
  if (made)
    handle = {made, library->api().destroy_instance};
}

/// Calls one of the library's functions for state, if it has any.
void Instance::use(auto function) {
  if (library->state().empty())
    return;
  thunderc_context context = makeContext();
  if (gpu != host)
    context.stream = Torch::get().currentStream(gpu);
  PyThreadState *thread = PyEval_SaveThread();
  thunderc_status status = function(&context);
  PyEval_RestoreThread(thread);
  if (status != THUNDERC_OK)
    raise(status, context.message);
}

std::shared_ptr<Instance> Instance::sibling() {
  auto made = std::make_shared<Instance>(library, threads);
  if (generator)
    made->generator = {.seed = runtime::nextKey(*generator)};
  return made;
}

void Instance::reset() {
  use([&](thunderc_context *context) { return library->api().reset(context); });
}

void Instance::copyTo(Instance &other) {
  use([&](thunderc_context *context) {
    return library->api().copy_state(other.handle.get(), context);
  });
  other.gpu = gpu;
}

namespace {
/// Lives as long as a tensor that may write to the state.
struct Loan {
  Loan(std::shared_ptr<Instance> owner, void (*release)(thunderc_instance *),
       thunderc_instance *instance)
      : owner(std::move(owner)), instance(instance, release) {}

  std::shared_ptr<Instance> owner;
  std::unique_ptr<thunderc_instance, void (*)(thunderc_instance *)> instance;
};
} // namespace

static Object toCapsule(std::unique_ptr<Loan> loan) {
  Object capsule(PyCapsule_New(loan.get(), nullptr, [](PyObject *self) {
    delete static_cast<Loan *>(PyCapsule_GetPointer(self, nullptr));
  }));
  std::ignore = loan.release();
  return capsule;
}

Object Instance::tensors() {
  Object dict(PyDict_New());
  for (thunderc_value value : library->state()) {
    thunderc_tensor &tensor = value.as.tensor;
    use([&](thunderc_context *context) {
      return library->api().get_state(value.name, &tensor, context);
    });
    Object loan = toCapsule(std::make_unique<Loan>(
        shared_from_this(), library->api().release_state, handle.get()));
    check(PyDict_SetItemString(dict, value.name,
                               borrowTensor(value, loan, defaultFramework())));
    if (runtime::isOnGpu(tensor))
      gpu = tensor.device.id;
  }
  return dict;
}
