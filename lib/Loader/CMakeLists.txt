# For programs that call compiled libraries. It needs no LLVM, and lends them
# those parts of the runtime that depend on no program.
file(GLOB lent CONFIGURE_DEPENDS ../Runtime/Shared/*.cpp)
add_library(thunderc-Loader STATIC Loader.cpp Printable.cpp ${lent})
set_target_properties(thunderc-Loader PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(thunderc-Loader PRIVATE -O2)
