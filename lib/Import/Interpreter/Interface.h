//===- Interface.h - Arguments that nest parameters -------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_INTERPRETER_INTERFACE_H
#define THUNDERC_IMPORT_INTERPRETER_INTERFACE_H

#include "Interpreter/Interpreter.h"
#include "Values/Boundary.h"

namespace thunderc::importer {

/// Declares the arguments as the program's interface describes them, and gives
/// a value for each parameter. Any keyword arguments are one dict at the end.
SmallVector<Object, 2> declareInterface(const syntax::Program &program,
                                        Boundary &boundary, Journal &journal);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_INTERFACE_H
