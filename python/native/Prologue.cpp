//===- Prologue.cpp - Calling a library that has guards -------------------===//

#include "Prologue.h"
#include "thunderc/Runtime/Values.h"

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

/// Raises unless `given`, which may be null, has just these keys.
static void checkKeywords(PyObject *given,
                          std::span<const thunderc_value> expected) {
  auto isGiven = [&](const thunderc_value &item) {
    return PyDict_GetItemString(given, item.name) != nullptr;
  };
  if ((given ? PyDict_Size(given) : 0) == std::ssize(expected) &&
      std::ranges::all_of(expected, isGiven))
    return;
  Object names(PyList_New(0));
  for (const thunderc_value &item : expected)
    check(PyList_Append(names, Object(PyUnicode_FromString(item.name))));
  import("thunderc._keywords")
      .attribute("check_keywords")(
          given ? Object::borrow(given) : Object(PyDict_New()), names);
}

Object python::callWithKeywords(Function &function, PyObject *arguments,
                                PyObject *keywords) {
  std::span expected = argumentsOf(function.signature());
  if (expected.empty() || !(expected.back().flags & THUNDERC_KEYWORDS)) {
    checkKeywords(keywords, {});
    return function.call(arguments);
  }
  Py_ssize_t given = PyTuple_Size(arguments),
             positional = std::ssize(expected) - 1;
  // With too many, the keywords that are missing are a mere consequence.
  if (given <= positional)
    checkKeywords(keywords, runtime::itemsOf(expected.back()));
  if (given != positional) {
    PyErr_Format(import("thunderc._errors").attribute("ArgumentError"),
                 "the number of positional arguments is %zd, expected %zd",
                 given, positional);
    throw PythonError();
  }
  return function.call(withKeywords(arguments, keywords));
}
