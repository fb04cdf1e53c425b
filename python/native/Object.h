//===- Object.h - References to Python objects ------------------*- C++ -*-===//

#ifndef THUNDERC_PYTHON_OBJECT_H
#define THUNDERC_PYTHON_OBJECT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <utility>

namespace thunderc::python {

/// Thrown with Python's exception already set.
struct PythonError {};

/// Owns a reference, or nothing.
class Object {
public:
  Object() = default;
  /// Takes what a function of Python's returned, and throws if that failed.
  explicit Object(PyObject *owned) : object(owned) {
    if (!owned)
      throw PythonError();
  }
  static Object borrow(PyObject *object) {
    Py_XINCREF(object);
    return Object(object);
  }
  Object(Object &&other) noexcept : object(other.release()) {}
  Object &operator=(Object other) noexcept {
    std::swap(object, other.object);
    return *this;
  }
  ~Object() { Py_XDECREF(object); }

  operator PyObject *() const { return object; }
  PyObject *release() { return std::exchange(object, nullptr); }

  Object attribute(const char *name) const {
    return Object(PyObject_GetAttrString(object, name));
  }
  template <typename... Arguments>
  Object operator()(const Arguments &...arguments) const {
    return Object(PyObject_CallFunctionObjArgs(
        object, static_cast<PyObject *>(arguments)..., nullptr));
  }

private:
  PyObject *object = nullptr;
};

inline Object import(const char *module) {
  return Object(PyImport_ImportModule(module));
}

/// For the functions of Python's that fail with a negative number.
inline void check(int status) {
  if (status < 0)
    throw PythonError();
}

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_OBJECT_H
