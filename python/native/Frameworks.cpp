//===- Frameworks.cpp - PyTorch and NumPy ---------------------------------===//

#include "Frameworks.h"
#include "thunderc/Runtime/Values.h"

#include <bit>
#include <dlpack/dlpack.h>

using namespace thunderc;
using namespace thunderc::python;

namespace {
// Debian's dlpack.h is from before DLPack 1.0, which added these two.

/// The start of DLPack's DLPackExchangeAPI, whose layout is fixed for each
/// major version.
struct ExchangeApi {
  uint32_t major, minor;
  const ExchangeApi *older;
  void *managedTensorFunctions[3];
  int (*tensorFromObject)(void *object, thunderc_tensor *tensor);
};

/// DLPack's DLManagedTensorVersioned.
struct VersionedTensor {
  static constexpr uint64_t readOnly = 1 << 0, isCopy = 1 << 1;

  uint32_t major, minor;
  void *context, *deleter;
  uint64_t flags;
  thunderc_tensor tensor;
};
} // namespace

/// The tensor in an unversioned capsule, valid while that is.
static const thunderc_tensor &tensorInCapsule(PyObject *capsule) {
  // A DLManagedTensor starts with its DLTensor.
  void *tensor = PyCapsule_GetPointer(capsule, "dltensor");
  if (!tensor)
    throw PythonError();
  return *static_cast<thunderc_tensor *>(tensor);
}

/// The C function behind a method with no arguments, or null.
static PyCFunction nativeOf(const Object &bound) {
  return PyCFunction_Check(bound) && PyCFunction_GetFlags(bound) == METH_NOARGS
             ? PyCFunction_GetFunction(bound)
             : nullptr;
}

Framework::Framework(const char *className)
    : helper(import("thunderc._frameworks").attribute(className)()),
      tensorType(helper.attribute("tensor_type")) {}

Torch::Torch()
    : Framework("Torch"), isNeg(helper.attribute("is_neg")),
      isConj(helper.attribute("is_conj")),
      toDlpack(helper.attribute("to_dlpack")),
      streamOf(helper.attribute("stream_of")),
      parameterType(helper.attribute("parameter_type")),
      forwardAd(helper.attribute("forward_ad")),
      storageOffset(tensorType.attribute("storage_offset")) {
  Object example = helper.attribute("example");
  nativeIsNeg = nativeOf(example.attribute("is_neg"));
  nativeStorageOffset = nativeOf(example.attribute("storage_offset"));

  constexpr const char *name = "dlpack_exchange_api";
  Object capsule = helper.attribute("exchange_api");
  if (!PyCapsule_IsValid(capsule, name))
    return;
  for (const auto *api = static_cast<const ExchangeApi *>(
           PyCapsule_GetPointer(capsule, name));
       api; api = api->older)
    if (api->major == 1)
      exchangeTensor = api->tensorFromObject;
}

// Not initialised as a local static: importing lets go of the GIL, and a thread
// that then waited for the static while holding the GIL would never get it.
const Torch &Torch::get() {
  if (!instance) {
    const auto *made = new Torch();
    instance = instance ? instance : made;
  }
  return *instance;
}

const Torch *Torch::ifImported() {
  if (instance)
    return instance;
  PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  return module && module != Py_None ? &get() : nullptr;
}

Object Torch::describe(PyObject *object, thunderc_tensor &tensor) const {
  if (exchangeTensor) {
    check(exchangeTensor(object, &tensor));
    return {};
  }
  Object capsule = toDlpack(object);
  tensor = tensorInCapsule(capsule);
  return capsule;
}

void Torch::checkPlain(PyObject *object, const thunderc_tensor &tensor) const {
  static PyObject *const level = PyUnicode_InternFromString("_current_level");
  auto *type = reinterpret_cast<PyObject *>(Py_TYPE(object));
  // These are quick to rule out, and the helper is not.
  if ((type != tensorType && type != parameterType) ||
      PyLong_AsLong(Object(PyObject_GetAttr(forwardAd, level))) >= 0 ||
      reinterpret_cast<intptr_t>(tensor.data) +
              static_cast<intptr_t>(tensor.byte_offset) ==
          PyLong_AsLongLong(nativeStorageOffset
                                ? Object(nativeStorageOffset(object, nullptr))
                                : storageOffset(object)) *
              (tensor.dtype.bits / 8))
    helper.attribute("check_plain")(object);
}

void Torch::applyThreadCount() const {
  static thread_local bool isApplied = false;
  if (!std::exchange(isApplied, true))
    helper.attribute("torch").attribute("get_num_threads")();
}

uint32_t Torch::signFlags(PyObject *object, thunderc_dtype dtype) const {
  Object negated =
      nativeIsNeg ? Object(nativeIsNeg(object, nullptr)) : isNeg(object);
  uint32_t flags = negated == Py_True ? THUNDERC_NEGATED : 0;
  if (dtype.code == THUNDERC_DTYPE_COMPLEX && isConj(object) == Py_True)
    flags |= THUNDERC_CONJUGATED;
  return flags;
}

bool Torch::requiresGrad(PyObject *object) const {
  static PyObject *const name = PyUnicode_InternFromString("requires_grad");
  return Object(PyObject_GetAttr(object, name)) == Py_True;
}

bool Torch::isKnownByName(PyObject *object) const {
  int found = PyObject_IsInstance(object, helper.attribute("known_by_name"));
  check(found);
  return found;
}

void *Torch::currentStream(int gpu) const {
  void *stream = PyLong_AsVoidPtr(streamOf(Object(PyLong_FromLong(gpu))));
  if (PyErr_Occurred())
    throw PythonError();
  return stream;
}

const Framework &python::numpy() {
  static const Framework *instance = nullptr;
  if (!instance)
    instance = new Framework("NumPy");
  return *instance;
}

const Framework &python::defaultFramework() {
  if (import("thunderc._frameworks").attribute("prefers_torch")() == Py_True)
    return Torch::get();
  return numpy();
}

Object python::importDlpack(PyObject *object, thunderc_value &value) {
  constexpr const char *name = "dltensor_versioned";
  Object capsule =
      import("thunderc._frameworks").attribute("capsule_of")(object);
  value = {.kind = THUNDERC_TENSOR, .user = object};
  if (!PyCapsule_IsValid(capsule, name)) {
    value.as.tensor = tensorInCapsule(capsule);
    return capsule;
  }
  const auto *managed =
      static_cast<const VersionedTensor *>(PyCapsule_GetPointer(capsule, name));
  if (managed->major != 1)
    return Object(PyErr_Format(
        import("thunderc._errors").attribute("ArgumentError"),
        "an array has version %u of DLPack, expected 1", managed->major));
  value.as.tensor = managed->tensor;
  // A write to a copy would be lost.
  if (managed->flags & (VersionedTensor::readOnly | VersionedTensor::isCopy))
    value.flags = THUNDERC_READ_ONLY;
  return capsule;
}

Object python::capsuleOfBytes(const thunderc_tensor &tensor) {
  struct Managed : DLManagedTensor {
    int64_t size;
  };
  auto *managed = new Managed();
  managed->size = runtime::spanBytes(tensor);
  managed->dl_tensor = {.data = runtime::firstElement(tensor),
                        .device = std::bit_cast<DLDevice>(tensor.device),
                        .ndim = 1,
                        .dtype = {kDLUInt, 8, 1},
                        .shape = &managed->size};
  managed->deleter = [](DLManagedTensor *self) {
    delete static_cast<Managed *>(self);
  };
  return Object(PyCapsule_New(managed, "dltensor", nullptr));
}
