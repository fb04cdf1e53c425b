# The runtime is part of every compiled library, not of thunderc. This makes the
# files that thunderc embeds and hands to lld: each target's runtime as one
# object, and a stub of each system library.
function(thunderc_add_runtime name is_cuda)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(objects thunderc-${name}-objects)
  add_library(${objects} OBJECT ${sources})
  target_compile_definitions(${objects} PRIVATE THUNDERC_CUDA=${is_cuda}
                             THUNDERC_VERSION="${PROJECT_VERSION}")
  target_compile_options(${objects} PRIVATE
    -O2 -march=x86-64 -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
    -fno-exceptions -fno-rtti -fno-stack-protector -fno-sanitize=all -fno-unroll-loops -g0)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CMAKE_CXX_COMPILER} -fuse-ld=lld -r -nostdlib
            $<TARGET_OBJECTS:${objects}> -o ${name}.o
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMAND_EXPAND_LISTS)
  set(embedded ${embedded} ${name}.o PARENT_SCOPE)
endfunction()

thunderc_add_runtime(cpu-runtime 0 *.cpp)
thunderc_add_runtime(cuda-runtime 1 *.cpp Cuda/*.cpp)

function(thunderc_add_stub soname symbols)
  find_library(SYSTEM_${soname} ${soname} REQUIRED)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/make-stub.sh)
  add_custom_command(
    OUTPUT ${soname}.stub
    COMMAND ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} NM=${CMAKE_NM}
            ${script} ${SYSTEM_${soname}} ${symbols} ${soname}.stub
    DEPENDS ${script}
    VERBATIM)
  set(embedded ${embedded} ${soname}.stub PARENT_SCOPE)
endfunction()

thunderc_add_stub(libc.so.6
  "mem.*|str.*|bcmp|v?snprintf|posix_memalign|free|getpid|syscall|open|read|lseek|close|realpath|mmap|munmap|madvise|__errno_location|dl(open|sym|addr|error)|pthread_mutex_(un)?lock|__cxa_(atexit|finalize)")
thunderc_add_stub(libm.so.6 ".*")
thunderc_add_stub(libmvec.so.1 ".*")
thunderc_add_stub(libgomp.so.1 "GOMP_parallel_(start|end)|omp_.*[a-z]")

list(TRANSFORM embedded PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_target(thunderc-runtime DEPENDS ${embedded})
set_target_properties(thunderc-runtime PROPERTIES EMBEDDED "${embedded}")
