# For programs that call compiled libraries. It needs no LLVM, and lends them
# those parts of the runtime that depend on no program.
set(lent Builtins.cpp Numbers.cpp Strided.cpp Text.cpp)
list(TRANSFORM lent PREPEND ../Runtime/)
add_library(thunderc-Loader STATIC Loader.cpp Printable.cpp ${lent})
set_target_properties(thunderc-Loader PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(thunderc-Loader PRIVATE -O2)
