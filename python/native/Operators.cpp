//===- Operators.cpp - Custom operators in Python -------------------------===//

#include "Operators.h"

#include "Instance.h"
#include "ToPython.h"

using namespace thunderc;
using namespace thunderc::python;

/// A list of (name, whether it is written, value).
Object Operators::convert(std::span<const thunderc_value> values) const {
  Object list(PyList_New(0));
  for (const thunderc_value &value : values) {
    Object item = value.kind == THUNDERC_TENSOR
                      ? borrowTensor(value, Py_None, converter.framework())
                  : runtime::isCollection(value)
                      ? convert(runtime::itemsOf(value))
                      : toPython(value, {});
    check(PyList_Append(
        list,
        Object(Py_BuildValue("sNN", value.name,
                             PyBool_FromLong(value.flags & THUNDERC_WRITTEN),
                             item.release()))));
  }
  return list;
}

int32_t Operators::serve(thunderc_operation *operation) {
  auto &self = *static_cast<Operators *>(operation->user);
  PyGILState_STATE state = PyGILState_Ensure();
  try {
    import("thunderc._operators")
        .attribute("run")(
            self.given, Object(PyUnicode_FromString(operation->name)),
            self.convert({operation->arguments, operation->num_arguments}),
            self.convert({operation->results, operation->num_results}));
  } catch (const PythonError &) {
    PyObject *type = nullptr, *error = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    self.raised = Object(error);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
  }
  PyGILState_Release(state);
  return self.raised ? 1 : 0;
}

void Operators::raise(thunderc_status status, const char *message) const {
  if (!raised)
    python::raise(status, message);
  PyErr_SetObject(Object(PyObject_Type(raised)), raised);
  throw PythonError();
}
