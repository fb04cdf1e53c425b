//===- Instance.cpp - A loaded library, with one copy of its state --------===//

#include "Instance.h"
#include "ToPython.h"
#include "thunderc/Runtime/Values.h"

using namespace thunderc;
using namespace thunderc::python;

void python::raise(thunderc_status status, const char *message) {
  Object type = import("thunderc._errors")
                    .attribute("class_of")(Object(PyLong_FromLong(status)));
  PyErr_Format(type, "%s", message);
  throw PythonError();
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

void Instance::reset() {
  use([&](thunderc_context *context) { return library->api().reset(context); });
}

void Instance::copyTo(Instance &other) {
  use([&](thunderc_context *context) {
    return library->api().copy_state(other.handle.get(), context);
  });
  other.gpu = gpu;
}

Object Instance::tensors(PyObject *owner) {
  Object dict(PyDict_New());
  for (thunderc_value value : library->state()) {
    thunderc_tensor &tensor = value.as.tensor;
    use([&](thunderc_context *context) {
      return library->api().get_state(value.name, &tensor, context);
    });
    bool isOnGpu = runtime::isOnGpu(tensor);
    const Framework &framework =
        isOnGpu || tensor.dtype.code == THUNDERC_DTYPE_BFLOAT
            ? Torch::get()
            : defaultFramework();
    check(
        PyDict_SetItemString(dict, value.name,
                             framework.helper.attribute("borrow")(
                                 owner, Object(PyLong_FromVoidPtr(tensor.data)),
                                 specOf(value), isOnGpu ? Py_True : Py_False)));
    if (isOnGpu)
      gpu = tensor.device.id;
  }
  return dict;
}
