file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(thunderc ${sources})
target_compile_definitions(thunderc PRIVATE THUNDERC_VERSION="${PROJECT_VERSION}")
target_link_libraries(thunderc PRIVATE thunderc-Driver CLI11::CLI11)
thunderc_use_mlir(thunderc)
# At a fixed address, LLVM's tables need no relocation at start-up.
target_link_options(thunderc PRIVATE -no-pie -static-libstdc++ -Wl,--as-needed)
