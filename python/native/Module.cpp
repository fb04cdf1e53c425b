//===- Module.cpp - The module thunderc._native ---------------------------===//

#include "Function.h"
#include "Prologue.h"
#include "ToPython.h"
#include "thunderc/Runtime/Values.h"

using namespace thunderc;
using namespace thunderc::python;

namespace {
struct FunctionObject {
  PyObject head;
  /// For a whole library, its first entry.
  Function *function;
  /// Whether it stands for several entries, and so for none in particular.
  bool isAmbiguous;
  /// Whether it is one of another object's `entries`.
  bool isPart;
  /// Made when first asked for.
  PyObject *entries;
};
} // namespace

static FunctionObject &fieldsOf(PyObject *self) {
  return *reinterpret_cast<FunctionObject *>(self);
}

static const std::shared_ptr<Instance> &instanceOf(PyObject *self) {
  return fieldsOf(self).function->instance;
}

static Function *functionOf(PyObject *self) {
  if (!fieldsOf(self).isAmbiguous)
    return fieldsOf(self).function;
  std::string message = "the library has several entries; use its";
  for (const thunderc_signature *entry : instanceOf(self)->library->entries())
    message += std::string(message.ends_with(']') ? " or" : "") + " entries['" +
               entry->name + "']";
  raise(THUNDERC_INVALID_ARGUMENT, message.c_str());
}

static Object wrap(PyTypeObject *type,
                   const std::shared_ptr<Instance> &instance,
                   const thunderc_signature &entry, PyObject *operators,
                   PyObject *origin) {
  Object self(PyType_GenericAlloc(type, 0));
  Function *function = fieldsOf(self).function = new Function(instance, entry);
  function->operators = Object::borrow(operators);
  function->origin = Object::borrow(origin);
  return self;
}

/// Another object for the library that `self` was loaded from.
static Object wrapLike(PyObject *self,
                       const std::shared_ptr<Instance> &instance,
                       const thunderc_signature &entry) {
  const Function &function = *fieldsOf(self).function;
  return wrap(Py_TYPE(self), instance, entry, function.operators,
              function.origin);
}

/// Runs `body` as Python expects of a function: null means an exception is set.
template <typename Body>
static PyObject *guarded(Body body) {
  try {
    return body().release();
  } catch (const PythonError &) {
    return nullptr;
  } catch (const std::bad_alloc &) {
    return PyErr_NoMemory();
  }
}

static Object load(PyTypeObject *type, PyObject *arguments) {
  PyObject *path = nullptr, *encoded = nullptr, *operators = Py_None,
           *origin = Py_None;
  int threads = 0, verifies = 1;
  const char *weights = "";
  if (!PyArg_ParseTuple(arguments, "Oi|ypOO", &path, &threads, &weights,
                        &verifies, &operators, &origin) ||
      !PyUnicode_FSConverter(path, &encoded))
    throw PythonError();
  Object bytes(encoded);
  try {
    auto library = std::make_shared<LoadedLibrary>(PyBytes_AsString(bytes));
    library->openWeights(weights, verifies);
    Object self = wrap(type, std::make_shared<Instance>(library, threads),
                       *library->api().signature, operators, origin);
    fieldsOf(self).isAmbiguous = library->entries().size() > 1;
    return self;
  } catch (const std::system_error &error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError,
                                         Object(PyOS_FSPath(path)));
  } catch (const std::runtime_error &error) {
    PyErr_Format(import("thunderc._errors").attribute("LoadError"), "%s",
                 error.what());
  }
  throw PythonError();
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *) {
  return guarded([&] { return load(type, arguments); });
}

/// An operator may refer to its own library. Such a cycle passes through the
/// dict of operators, and the collector breaks it there, so no tp_clear is
/// needed.
static int traverse(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(fieldsOf(self).entries);
  if (const Function *function = fieldsOf(self).function)
    for (const Object *held : {&function->operators, &function->origin})
      Py_VISIT(static_cast<PyObject *>(*held));
  return 0;
}

static void destroy(PyObject *self) {
  PyObject_GC_UnTrack(self);
  delete fieldsOf(self).function;
  Py_XDECREF(fieldsOf(self).entries);
  PyTypeObject *type = Py_TYPE(self);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

static PyObject *call(PyObject *self, PyObject *arguments, PyObject *keywords) {
  return guarded([&] {
    if (functionOf(self)->isGuarded())
      return callWithPrologue(self, *functionOf(self), arguments, keywords);
    return callWithKeywords(*functionOf(self), arguments, keywords);
  });
}

static PyObject *getArguments(PyObject *self, void *) {
  return guarded([&] {
    const thunderc_signature &signature = functionOf(self)->signature();
    return describe(
        {.kind = THUNDERC_TUPLE,
         .as = {.collection = {signature.arguments, signature.num_arguments}}},
        signature);
  });
}

static PyObject *getCaptures(PyObject *self, void *) {
  return guarded([&] { return capturesOf(functionOf(self)->signature()); });
}

static PyObject *bindTo(PyObject *self, PyObject *source) {
  return guarded([&] {
    return bindCaptures(self, functionOf(self)->signature(), source);
  });
}

static PyObject *getResults(PyObject *self, void *) {
  return guarded([&] {
    const thunderc_signature &signature = functionOf(self)->signature();
    return describe(*signature.returned, signature);
  });
}

static PyObject *getWorkspaceSize(PyObject *self, void *) {
  return guarded([&] {
    return Object(
        PyLong_FromSize_t(functionOf(self)->signature().workspace_size));
  });
}

static PyObject *workspaceSizeFor(PyObject *self, PyObject *arguments) {
  return guarded([&] {
    return Object(
        PyLong_FromSize_t(functionOf(self)->workspaceSizeFor(arguments)));
  });
}

static PyObject *takeVerdict(PyObject *self, PyObject *) {
  return guarded([&] {
    fieldsOf(self).function->takeVerdict();
    return Object::borrow(Py_None);
  });
}

static PyObject *getSymbols(PyObject *self, void *) {
  return guarded([&] {
    const thunderc_signature &signature = functionOf(self)->signature();
    Object ranges(PyDict_New());
    std::span sizes = thunderc::runtime::sizesOf(signature);
    for (const thunderc_size &symbol : sizes.first(signature.num_symbols))
      check(PyDict_SetItemString(
          ranges, symbol.text,
          Object(Py_BuildValue("LL", static_cast<long long>(symbol.min),
                               static_cast<long long>(symbol.max)))));
    return ranges;
  });
}

static PyObject *getTarget(PyObject *self, void *) {
  bool isCuda =
      fieldsOf(self).function->signature().device.type == THUNDERC_DEVICE_CUDA;
  return PyUnicode_FromString(isCuda ? "cuda" : "cpu");
}

static PyObject *hasWeightsFile(PyObject *self, void *) {
  return PyBool_FromLong(instanceOf(self)->library->weights() != nullptr);
}

static PyObject *getEntries(PyObject *self, void *) {
  return guarded([&] {
    PyObject *&entries = fieldsOf(self).entries;
    if (!entries) {
      Object made(PyDict_New());
      for (const thunderc_signature *entry :
           instanceOf(self)->library->entries()) {
        Object part = wrapLike(self, instanceOf(self), *entry);
        fieldsOf(part).isPart = true;
        check(PyDict_SetItemString(made, LoadedLibrary::nameOf(*entry), part));
      }
      entries = Object(PyDictProxy_New(made)).release();
    }
    return Object::borrow(entries);
  });
}

static PyObject *getState(PyObject *self, void *) {
  return guarded(
      [&] { return Object(PyDictProxy_New(instanceOf(self)->tensors())); });
}

static PyObject *reset(PyObject *self, PyObject *) {
  return guarded([&] {
    instanceOf(self)->reset();
    return Object::borrow(Py_None);
  });
}

static PyObject *seed(PyObject *self, PyObject *number) {
  return guarded([&] {
    uint64_t bits =
        PyLong_AsUnsignedLongLongMask(Object(PyNumber_Index(number)));
    instanceOf(self)->generator = {.seed = bits};
    return Object::borrow(Py_None);
  });
}

static PyObject *makeInstance(PyObject *self, PyObject *) {
  return guarded([&] {
    Object made = wrapLike(self, instanceOf(self)->sibling(),
                           fieldsOf(self).function->signature());
    fieldsOf(made).isAmbiguous = fieldsOf(self).isAmbiguous;
    return made;
  });
}

static PyObject *forkInstance(PyObject *self, PyObject *) {
  return guarded([&] {
    Object copy(makeInstance(self, nullptr));
    instanceOf(self)->copyTo(*instanceOf(copy));
    return copy;
  });
}

static PyObject *reduce(PyObject *self, PyObject *) {
  return guarded([&] {
    const FunctionObject &fields = fieldsOf(self);
    const Instance &instance = *instanceOf(self);
    if (fields.isPart && !instance.library->state().empty()) {
      PyErr_SetString(PyExc_TypeError,
                      "a copy of an entry would no longer share its state; "
                      "pickle the library that it came from");
      throw PythonError();
    }
    Object entry(Py_BuildValue(
        "z", fields.isAmbiguous
                 ? nullptr
                 : LoadedLibrary::nameOf(fields.function->signature())));
    Object generator =
        instance.generator
            ? Object(Py_BuildValue(
                  "KK",
                  static_cast<unsigned long long>(instance.generator->seed),
                  static_cast<unsigned long long>(instance.generator->offset)))
            : Object::borrow(Py_None);
    return import("thunderc._pickling")
        .attribute("reduce")(self, fields.function->origin, entry, generator);
  });
}

static PyObject *setState(PyObject *self, PyObject *generator) {
  return guarded([&] {
    unsigned long long seed = 0, offset = 0;
    if (!PyArg_ParseTuple(generator, "KK", &seed, &offset))
      throw PythonError();
    instanceOf(self)->generator = {.seed = seed, .offset = offset};
    return Object::borrow(Py_None);
  });
}

PyMODINIT_FUNC PyInit__native() { // NOLINT(*-reserved-identifier)
  static PyGetSetDef properties[] = {
      {.name = "arguments", .get = getArguments},
      {.name = "captures", .get = getCaptures},
      {.name = "results", .get = getResults},
      {.name = "workspace_size", .get = getWorkspaceSize},
      {.name = "symbols", .get = getSymbols},
      {.name = "entries", .get = getEntries},
      {.name = "state", .get = getState},
      {.name = "target", .get = getTarget},
      {.name = "_has_weights_file", .get = hasWeightsFile},
      {}};
  static PyMethodDef methods[] = {
      {.ml_name = "__reduce__", .ml_meth = reduce, .ml_flags = METH_NOARGS},
      {.ml_name = "__setstate__", .ml_meth = setState, .ml_flags = METH_O},
      {.ml_name = "bind", .ml_meth = bindTo, .ml_flags = METH_O},
      {.ml_name = "seed", .ml_meth = seed, .ml_flags = METH_O},
      {.ml_name = "reset", .ml_meth = reset, .ml_flags = METH_NOARGS},
      {.ml_name = "instance", .ml_meth = makeInstance, .ml_flags = METH_NOARGS},
      {.ml_name = "fork", .ml_meth = forkInstance, .ml_flags = METH_NOARGS},
      {.ml_name = "take_verdict",
       .ml_meth = takeVerdict,
       .ml_flags = METH_NOARGS},
      {.ml_name = "workspace_size_for",
       .ml_meth = workspaceSizeFor,
       .ml_flags = METH_VARARGS},
      {}};
  static char doc[] = "A compiled program. thunderc.load makes one.";
  static PyType_Slot slots[] = {
      {Py_tp_new, reinterpret_cast<void *>(create)},
      {Py_tp_dealloc, reinterpret_cast<void *>(destroy)},
      {Py_tp_traverse, reinterpret_cast<void *>(traverse)},
      {Py_tp_call, reinterpret_cast<void *>(call)},
      {Py_tp_getset, properties},
      {Py_tp_methods, methods},
      {Py_tp_doc, doc},
      {}};
  static PyType_Spec spec = {.name = "thunderc.Function",
                             .basicsize = sizeof(FunctionObject),
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                             .slots = slots};
  static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                                   .m_name = "thunderc._native",
                                   .m_size = -1};
  return guarded([] {
    Object module(PyModule_Create(&definition));
    check(PyModule_AddObjectRef(module, "Function",
                                Object(PyType_FromSpec(&spec))));
    return module;
  });
}
