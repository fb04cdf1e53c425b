# The libcuda.so.1 and cuBLAS of scripts/emulate-cuda. They have a folder to
# themselves, because that goes on the library path.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
# The interpreter's loops over a warp need vectors and FMA to be quick.
add_compile_options(-O2 -march=x86-64-v3 -fno-math-errno -fno-semantic-interposition)
include_directories(.)
thunderc_never_sanitize()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /Blas.cpp$)
add_library(stand-in-driver SHARED ${sources})
set_target_properties(stand-in-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(stand-in SHARED Blas.cpp)
set_target_properties(stand-in PROPERTIES OUTPUT_NAME cublas SOVERSION 13)
target_link_libraries(stand-in PRIVATE stand-in-driver)
# PyTorch may have loaded NVIDIA's under one name. That cannot start, and the other is tried next.
add_custom_command(TARGET stand-in POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libcublas.so.13
          ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcublas.so.12)
