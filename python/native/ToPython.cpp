//===- ToPython.cpp - Tagged values as Python objects ---------------------===//

#include "ToPython.h"
#include "thunderc/Runtime/Values.h"

using namespace thunderc;
using namespace thunderc::python;

template <typename Item, typename Convert>
static Object tupleOf(std::span<const Item> items, Convert convert) {
  Object tuple(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t index = 0; const Item &item : items)
    PyTuple_SetItem(tuple, index++, Object(convert(item)).release());
  return tuple;
}

template <typename Convert>
static Object collectionOf(const thunderc_value &value, Convert convert) {
  std::span items = runtime::itemsOf(value);
  if (value.kind == THUNDERC_DICT) {
    Object dict(PyDict_New());
    for (const thunderc_value &item : items)
      check(PyDict_SetItemString(dict, item.name, convert(item)));
    return dict;
  }
  Object tuple = tupleOf(items, convert);
  if (value.kind == THUNDERC_SLICE)
    return Object(PyObject_CallObject(
        reinterpret_cast<PyObject *>(&PySlice_Type), tuple));
  return value.kind == THUNDERC_LIST ? Object(PySequence_List(tuple))
                                     : std::move(tuple);
}

static Object scalarOf(const thunderc_value &value) {
  switch (value.kind) {
  case THUNDERC_BOOL:
    return Object(PyBool_FromLong(value.as.integer));
  case THUNDERC_INT:
    return Object(value.flags & THUNDERC_UNSIGNED
                      ? PyLong_FromUnsignedLongLong(value.as.integer)
                      : PyLong_FromLongLong(value.as.integer));
  case THUNDERC_FLOAT:
    return Object(PyFloat_FromDouble(value.as.real));
  case THUNDERC_COMPLEX:
    return Object(PyComplex_FromDoubles(value.as.parts[0], value.as.parts[1]));
  case THUNDERC_STRING:
    return Object(PyUnicode_DecodeUTF8(
        value.as.string.data, static_cast<Py_ssize_t>(value.as.string.size),
        "replace"));
  default:
    return Object::borrow(value.kind == THUNDERC_OTHER ? Py_Ellipsis : Py_None);
  }
}

Object python::toPython(const thunderc_value &value,
                        std::span<PyObject *const> results) {
  if (value.kind == THUNDERC_RESULT)
    return Object::borrow(results[value.as.integer]);
  if (!runtime::isCollection(value))
    return scalarOf(value);
  return collectionOf(value, [&](const thunderc_value &item) {
    return toPython(item, results);
  });
}

Object python::specOf(const thunderc_value &value,
                      std::span<const thunderc_size> sizes) {
  const thunderc_tensor &tensor = value.as.tensor;
  std::span shape = runtime::shapeOf(tensor);
  bool isSymbolic = false;
  auto figure = [&](int64_t value) {
    bool isText = value < 0 && !sizes.empty();
    isSymbolic |= isText;
    return isText ? PyUnicode_FromString(sizes[-1 - value].text)
                  : PyLong_FromLongLong(value);
  };
  Object lengths = tupleOf(shape, figure),
         strides = tupleOf(std::span(tensor.strides, shape.size()), figure);
  return Object(PyObject_CallFunction(
      import("thunderc._signature").attribute("TensorSpec"), "ssNNLNN",
      value.name ? value.name : "", runtime::dtypeName(tensor.dtype).data(),
      lengths.release(), strides.release(),
      isSymbolic ? -1LL : static_cast<long long>(runtime::spanBytes(tensor)),
      PyBool_FromLong(value.flags & THUNDERC_WRITTEN),
      PyBool_FromLong(value.flags & THUNDERC_VIEW)));
}

Object python::describe(const thunderc_value &value,
                        const thunderc_signature &signature) {
  if (value.kind == THUNDERC_RESULT)
    return describe(signature.results[value.as.integer], signature);
  if (value.kind == THUNDERC_TENSOR)
    return specOf(value, runtime::sizesOf(signature));
  if (runtime::isCollection(value))
    return collectionOf(value, [&](const thunderc_value &item) {
      return describe(item, signature);
    });
  Object scalar = scalarOf(value);
  if (value.flags & THUNDERC_CONSTANT || value.kind == THUNDERC_OTHER)
    return scalar;
  return Object(PyObject_Type(scalar));
}
