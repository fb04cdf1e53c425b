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

static Object withKeywords(PyObject *arguments, PyObject *keywords) {
  Object last(keywords ? PyTuple_Pack(1, keywords) : Py_BuildValue("({})"));
  return Object(PySequence_Concat(arguments, last));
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
  return function.call(withKeywords(arguments, keywords));
}

Object python::callWithKeywords(Function &function, PyObject *arguments,
                                PyObject *keywords) {
  std::span expected = argumentsOf(function.signature());
  auto refuse = [](const char *format, auto... figures) {
    return Object(
        PyErr_Format(import("thunderc._errors").attribute("ArgumentError"),
                     format, figures...));
  };
  if (expected.empty() || !(expected.back().flags & THUNDERC_KEYWORDS))
    return keywords && PyDict_Size(keywords) > 0
               ? refuse("%s",
                        "arguments are passed by position, not by keyword")
               : function.call(arguments);
  if (PyTuple_Size(arguments) != std::ssize(expected) - 1)
    return refuse("the number of positional arguments is %zd, expected %zd",
                  PyTuple_Size(arguments), std::ssize(expected) - 1);
  return function.call(withKeywords(arguments, keywords));
}
