# The runtime is part of every compiled library, not of thunderc. This makes the
# files that thunderc embeds and hands to lld: each target's runtime as one
# object, and a stub of each system library.
thunderc_never_sanitize()

function(thunderc_add_runtime name triple is_cuda)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS Core/*.cpp Shared/*.cpp Calling/*.cpp Library/*.cpp ${ARGN})
  set(objects thunderc-${name}-objects)
  add_library(${objects} OBJECT ${sources})
  target_include_directories(${objects} PRIVATE .)
  target_compile_definitions(${objects} PRIVATE THUNDERC_CUDA=${is_cuda}
                             THUNDERC_VERSION="${PROJECT_VERSION}")
  target_compile_options(${objects} PRIVATE
    --target=${triple} -O2 -fsigned-char -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
    -fno-exceptions -fno-rtti -fno-stack-protector -fno-sanitize=all -fno-unroll-loops -g0)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CMAKE_CXX_COMPILER} --target=${triple} -fuse-ld=lld -r -nostdlib
            $<TARGET_OBJECTS:${objects}> -o ${name}.o
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMAND_EXPAND_LISTS)
  set(embedded ${embedded} ${name}.o PARENT_SCOPE)
endfunction()

# Every library carries these, so they are compiled for size. A warm call hardly runs the -Oz ones.
set_source_files_properties(Core/Call.cpp Core/Exit.cpp Library/Weights.cpp Library/CpuFeatures.cpp Shared/Text.cpp
  Shared/Numbers.cpp Threads/OpenMp/Quota.cpp PROPERTIES COMPILE_OPTIONS "-Oz;-fno-asynchronous-unwind-tables")
file(GLOB checks Core/Memory.cpp Calling/*.cpp Library/Library.cpp Library/Instance.cpp Library/State.cpp
  Shared/Checksum.cpp)
set_source_files_properties(${checks} PROPERTIES COMPILE_OPTIONS -Os)
# No kernel runs under these, so no backtrace has to pass through them.
set_source_files_properties(Calling/Arguments.cpp Calling/Overlaps.cpp Calling/Results.cpp Calling/Sizes.cpp
  PROPERTIES COMPILE_OPTIONS "-Os;-fno-asynchronous-unwind-tables")

include(${PROJECT_SOURCE_DIR}/cmake/Stubs.cmake)
macro(thunderc_add_stubs triple prefix)
  foreach(soname libc.so.6 libm.so.6 libgomp.so.1 ${ARGN})
    thunderc_add_stub(${triple} "${prefix}" ${soname})
  endforeach()
endmacro()

set(x86 x86_64-pc-linux-gnu)
thunderc_add_runtime(cpu-runtime ${x86} 0 Cpu/*.cpp Threads/*.cpp)
thunderc_add_runtime(cuda-runtime ${x86} 1 Cuda/*.cpp)
thunderc_add_stubs(${x86} "" libmvec.so.1)

set(has_aarch64 0)
file(GLOB aarch64_headers CONFIGURE_DEPENDS /usr/aarch64-linux-gnu/include/c++/*/span)
if(aarch64_headers)
  set(has_aarch64 1)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/aarch64)
  thunderc_add_runtime(aarch64-runtime aarch64-linux-gnu 0 Cpu/*.cpp Threads/*.cpp)
  # Otherwise atomics call into libgcc.
  target_compile_options(thunderc-aarch64-runtime-objects PRIVATE -mno-outline-atomics)
  thunderc_add_stubs(aarch64-linux-gnu aarch64/)
endif()

list(TRANSFORM embedded PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_target(thunderc-runtime DEPENDS ${embedded})
set_target_properties(thunderc-runtime PROPERTIES EMBEDDED "${embedded}" HAS_AARCH64 ${has_aarch64})
