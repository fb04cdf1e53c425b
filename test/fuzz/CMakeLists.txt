# The fuzzers of scripts/fuzz. Every build compiles them, so that they keep up with the code.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(thunderc-fuzzers OBJECT ${sources})
target_include_directories(thunderc-fuzzers PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/Import ${PROJECT_SOURCE_DIR}/tools)
thunderc_use_mlir(thunderc-fuzzers)

if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  set(reader Array.cpp Npy.cpp)
  list(TRANSFORM reader PREPEND ${PROJECT_SOURCE_DIR}/tools/thunderc-run/)
  add_executable(thunderc-fuzz ${reader})
  target_link_libraries(thunderc-fuzz PRIVATE thunderc-fuzzers thunderc-Driver)
  target_link_options(thunderc-fuzz PRIVATE -fsanitize=fuzzer)
endif()
