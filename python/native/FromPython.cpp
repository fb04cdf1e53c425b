//===- FromPython.cpp - Python objects as tagged values -------------------===//

#include "FromPython.h"
#include "thunderc/Runtime/Values.h"

using namespace thunderc::python;

namespace {
/// What NumPy's `__array_struct__` holds.
struct ArrayInterface {
  static constexpr int notSwapped = 0x200, writeable = 0x400;

  int two, rank;
  char kind;
  int itemBytes, flags;
  const int64_t *shape, *byteStrides;
  void *data;
};
} // namespace

static PyObject *arrayStructName() {
  static PyObject *const name = PyUnicode_InternFromString("__array_struct__");
  return name;
}

static void setString(thunderc_value &value, int32_t kind, PyObject *string) {
  Py_ssize_t size = 0;
  const char *data = PyUnicode_AsUTF8AndSize(string, &size);
  if (!data)
    throw PythonError();
  value.kind = kind;
  value.as.string = {data, static_cast<size_t>(size)};
}

void Converter::describe(thunderc_value &value, Object description) {
  setString(value, THUNDERC_OTHER, keep(std::move(description)));
}

std::span<thunderc_value> Converter::convertItems(PyObject *tuple, int depth) {
  std::span items = allocate<thunderc_value>(PyTuple_Size(tuple));
  for (Py_ssize_t index = 0; thunderc_value &item : items)
    convert(item, PyTuple_GetItem(tuple, index++), depth);
  return items;
}

/// Items come as a tuple, which no other thread can change during the call.
void Converter::convertCollection(thunderc_value &value, int32_t kind,
                                  Object tuple, int depth) {
  value.kind = kind;
  if (depth == 0)
    return;
  std::span items = convertItems(keep(std::move(tuple)), depth - 1);
  value.as.collection = {items.data(), items.size()};
}

void Converter::convertDict(thunderc_value &value, PyObject *object,
                            int depth) {
  PyObject *keys = keep(Object(PyDict_Keys(object)));
  convertCollection(value, THUNDERC_DICT,
                    Object(PyList_AsTuple(Object(PyDict_Values(object)))),
                    depth);
  auto *items = const_cast<thunderc_value *>(value.as.collection.items);
  for (size_t index = 0; index < value.as.collection.count; ++index) {
    PyObject *key = PyList_GetItem(keys, static_cast<Py_ssize_t>(index));
    if (PyLong_CheckExact(key)) {
      key = keep(Object(PyObject_Str(key)));
      items[index].flags |= THUNDERC_INT_KEY;
    }
    if (PyUnicode_Check(key) &&
        !(items[index].name = PyUnicode_AsUTF8AndSize(key, nullptr)))
      throw PythonError();
  }
}

void Converter::convertInt(thunderc_value &value, PyObject *object) {
  int overflow = 0;
  value.kind = PyBool_Check(object) ? THUNDERC_BOOL : THUNDERC_INT;
  value.as.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (!overflow)
    return;
  value.flags = THUNDERC_UNSIGNED;
  value.as.integer = static_cast<int64_t>(PyLong_AsUnsignedLongLong(object));
  if (PyErr_Occurred()) {
    PyErr_Clear();
    describe(value,
             Object(PyUnicode_FromString("an int of more than 64 bits")));
  }
}

void Converter::convertTorch(thunderc_value &value, PyObject *object) {
  if (Object capsule = torch->describe(object, value.as.tensor))
    keep(std::move(capsule));
  if (thunderc_tensor &tensor = value.as.tensor; keepsOffsets && tensor.data) {
    int64_t bytes = PyLong_AsLongLong(
                        Object::borrow(object).attribute("storage_offset")()) *
                    thunderc::runtime::elementBytes(tensor.dtype);
    tensor.data = thunderc::runtime::firstElement(tensor) - bytes;
    tensor.byte_offset = bytes;
  }
  value.kind = THUNDERC_TENSOR;
  value.user = object;
}

void Converter::convertArray(thunderc_value &value, PyObject *object) {
  const auto *array = static_cast<const ArrayInterface *>(PyCapsule_GetPointer(
      keep(Object(PyObject_GetAttr(object, arrayStructName()))), nullptr));
  if (!array)
    throw PythonError();

  size_t code = thunderc::runtime::numpyKinds.find(array->kind);
  if (code == std::string_view::npos || array->itemBytes > 16 ||
      !(array->flags & ArrayInterface::notSwapped))
    return describe(value,
                    Object(PyUnicode_FromFormat(
                        "an array of dtype %S",
                        static_cast<PyObject *>(
                            Object::borrow(object).attribute("dtype")))));

  std::span strides = allocate<int64_t>(array->byteStrides ? array->rank : 0);
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    strides[dim] = array->byteStrides[dim] / array->itemBytes;
    if (array->byteStrides[dim] % array->itemBytes && array->shape[dim] > 1)
      return describe(value,
                      Object(PyUnicode_FromString(
                          "an array whose strides are not whole elements")));
  }
  value.kind = THUNDERC_TENSOR;
  value.flags =
      array->flags & ArrayInterface::writeable ? 0 : THUNDERC_READ_ONLY;
  value.as.tensor = {.data = array->data,
                     .device = {THUNDERC_DEVICE_CPU, 0},
                     .ndim = array->rank,
                     .dtype = {static_cast<uint8_t>(code),
                               static_cast<uint8_t>(array->itemBytes * 8), 1},
                     .shape = array->shape,
                     .strides = strides.empty() ? nullptr : strides.data()};
  value.user = object;
}

/// Takes what is neither one of Python's own types nor a torch tensor.
void Converter::convertOther(thunderc_value &value, PyObject *object) {
  auto *type = reinterpret_cast<PyObject *>(Py_TYPE(object));
  static PyObject *const mask = PyUnicode_InternFromString("mask");
  if (PyObject_HasAttr(type, arrayStructName())) {
    if (type != numpy().tensorType && PyObject_HasAttr(type, mask))
      return describe(value, Object(PyUnicode_FromString("a masked array")));
    convertArray(value, object);
  } else if (PyObject_HasAttrString(type, "__dlpack__")) {
    keep(importDlpack(object, value));
    sawOtherGpuTensor |= thunderc::runtime::isOnGpu(value.as.tensor);
  } else if (const Torch *imported = Torch::ifImported();
             forGuards && imported && imported->isKnownByName(object)) {
    setString(value, THUNDERC_STRING, keep(Object(PyObject_Str(object))));
  } else {
    describe(value, Object(PyUnicode_FromFormat(
                        "an object of type %S",
                        static_cast<PyObject *>(
                            Object::borrow(type).attribute("__name__")))));
  }
  sawOtherTensor |= value.kind == THUNDERC_TENSOR;
}

/// Takes the pending exception, and says in one line why it was raised.
static Object takeReason() {
  PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  Object lines(PyObject_CallMethod(Object(PyObject_Str(Object(value))),
                                   "partition", "s", "\n"));
  return Object(
      PyUnicode_FromFormat("an object whose contents cannot be read (%S)",
                           PyTuple_GetItem(lines, 0)));
}

void Converter::convert(thunderc_value &value, PyObject *object, int depth) {
  if (const Torch *imported = Torch::ifImported();
      imported && imported->owns(object)) {
    torch = imported;
    try {
      convertTorch(value, object);
      torch->checkPlain(object, value.as.tensor);
      value.flags = torch->signFlags(object, value.as.tensor.dtype);
      if (forGuards && torch->requiresGrad(object))
        value.flags |= THUNDERC_REQUIRES_GRAD;
      if (gpu == host && thunderc::runtime::isOnGpu(value.as.tensor))
        gpu = value.as.tensor.device.id;
    } catch (const PythonError &) {
      // Such as a sparse tensor, or one on the meta device.
      if (!PyErr_ExceptionMatches(PyExc_Exception))
        throw;
      describe(value, takeReason());
    }
  } else if (object == Py_None) {
    value.kind = THUNDERC_NONE;
  } else if (PyLong_Check(object)) {
    convertInt(value, object);
  } else if (PyFloat_Check(object)) {
    value = {.kind = THUNDERC_FLOAT, .as = {.real = PyFloat_AsDouble(object)}};
  } else if (PyComplex_Check(object)) {
    value = {.kind = THUNDERC_COMPLEX,
             .as = {.parts = {PyComplex_RealAsDouble(object),
                              PyComplex_ImagAsDouble(object)}}};
  } else if (PyUnicode_Check(object)) {
    setString(value, THUNDERC_STRING, object);
  } else if (PyTuple_Check(object)) {
    convertCollection(value, THUNDERC_TUPLE, Object::borrow(object), depth);
  } else if (PyList_Check(object)) {
    convertCollection(value, THUNDERC_LIST, Object(PyList_AsTuple(object)),
                      depth);
  } else if (PyDict_Check(object)) {
    convertDict(value, object, depth);
  } else if (PySlice_Check(object)) {
    Object slice = Object::borrow(object);
    convertCollection(
        value, THUNDERC_SLICE,
        Object(Py_BuildValue("NNN", slice.attribute("start").release(),
                             slice.attribute("stop").release(),
                             slice.attribute("step").release())),
        depth);
  } else {
    convertOther(value, object);
  }
}

void Converter::convertResult(thunderc_value &value, Object object) {
  if (torch)
    convertTorch(value, keep(std::move(object)));
  else
    convertArray(value, keep(std::move(object)));
}

const Framework &Converter::framework() {
  if (torch)
    return *torch;
  const Framework &chosen = sawOtherTensor ? numpy() : defaultFramework();
  if (&chosen == Torch::ifImported())
    torch = Torch::ifImported();
  return chosen;
}
