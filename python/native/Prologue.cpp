//===- Prologue.cpp - Calling a library that has guards -------------------===//

#include "Prologue.h"

#include <algorithm>

using namespace thunderc;
using namespace thunderc::python;

static std::span<const thunderc_value>
argumentsOf(const thunderc_signature &signature) {
  return {signature.arguments, signature.num_arguments};
}

static Py_ssize_t countWith(const thunderc_signature &signature,
                            uint32_t flags) {
  return std::ranges::count_if(
      argumentsOf(signature),
      [&](const thunderc_value &value) { return value.flags & flags; });
}

static Py_ssize_t countPositional(const thunderc_signature &signature) {
  return std::ssize(argumentsOf(signature)) -
         countWith(signature, THUNDERC_CAPTURED | THUNDERC_KEYWORDS);
}

[[noreturn]] static void wrongLength(const char *name, Py_ssize_t given,
                                     Py_ssize_t expected) {
  PyErr_Format(import("thunderc._errors").attribute("GuardError"),
               "%s: length is %zd, expected %zd", name, given, expected);
  throw PythonError();
}

Object python::capturesOf(const thunderc_signature &signature) {
  Object paths(PyList_New(0));
  for (const thunderc_value &argument : argumentsOf(signature))
    if (argument.flags & THUNDERC_CAPTURED)
      check(PyList_Append(paths, Object(PyUnicode_FromString(argument.name))));
  return Object(PyList_AsTuple(paths));
}

Object python::bindCaptures(PyObject *self, const thunderc_signature &signature,
                            PyObject *source) {
  return import("thunderc._captures")
      .attribute("bind")(
          self, source, Object(PyLong_FromSsize_t(countPositional(signature))));
}

Object python::callWithPrologue(PyObject *self, Function &function,
                                PyObject *arguments, PyObject *keywords) {
  const thunderc_signature &signature = function.signature();
  Py_ssize_t given = PyTuple_Size(arguments),
             positional = countPositional(signature),
             captured = countWith(signature, THUNDERC_CAPTURED);
  // They may all lie within the arguments.
  if (captured > 0 && given == positional)
    return Object(PyObject_Call(bindCaptures(self, signature, Py_None),
                                arguments, keywords));
  if (given != positional + captured)
    wrongLength("args", given, positional);
  if (given == std::ssize(argumentsOf(signature))) {
    if (keywords && PyDict_Size(keywords) > 0)
      wrongLength("kwargs", PyDict_Size(keywords), 0);
    return function.call(arguments);
  }
  Object last(keywords ? PyTuple_Pack(1, keywords) : Py_BuildValue("({})"));
  return function.call(Object(PySequence_Concat(arguments, last)));
}
