//===- Operators.h - Custom operators in Python -----------------*- C++ -*-===//

#ifndef THUNDERC_PYTHON_OPERATORS_H
#define THUNDERC_PYTHON_OPERATORS_H

#include "FromPython.h"

namespace thunderc::python {

/// Serves one call's operators by _operators.py.
class Operators {
public:
  Operators(PyObject *given, Converter &converter, thunderc_context &context)
      : given(given), converter(converter) {
    context.operators = &any;
    context.num_operators = 1;
  }
  Operators(const Operators &) = delete;
  Operators &operator=(const Operators &) = delete;

  /// Raises for the call's status, or for what an operator has raised.
  [[noreturn]] void raise(thunderc_status status, const char *message) const;

private:
  static thunderc_operator_function serve;
  Object convert(std::span<const thunderc_value> values) const;

  PyObject *given;
  Converter &converter;
  thunderc_operator any = {.function = serve, .user = this};
  Object raised;
};

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_OPERATORS_H
