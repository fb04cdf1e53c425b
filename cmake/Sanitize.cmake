# The build type of scripts/sanitize and scripts/fuzz: ASan, UBSan, libFuzzer's
# coverage, and the assertions of our code, LLVM's headers and libstdc++'s.
string(JOIN " " CMAKE_CXX_FLAGS_SANITIZE
  -O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS
  -fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link -fno-sanitize=vptr,function
  -fno-sanitize-recover=all -fno-sanitize-coverage=trace-cmp,indirect-calls,stack-depth
  -fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/sanitize-ignored.txt)

# For a folder whose code runs in processes that have no sanitizer's runtime.
macro(thunderc_never_sanitize)
  set(CMAKE_CXX_FLAGS_SANITIZE ${CMAKE_CXX_FLAGS_RELEASE})
endmacro()

# LLVM's allocator poisons memory in code that is inlined into ours, and its archives do not
# unpoison it. A failed allocation is a status, which some tests provoke. LLVM gives
# the thread that runs ptxas a signal stack from malloc, which ASan would try to unmap.
if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
  file(CONFIGURE OUTPUT SanitizerOptions.c CONTENT [[
const char *__asan_default_options(void) { return "allow_user_poisoning=0:allocator_may_return_null=1:use_sigaltstack=0"; }
const char *__ubsan_default_options(void) { return "print_stacktrace=1"; }
]])
  add_library(thunderc-sanitizer-options OBJECT SanitizerOptions.c)
  set_target_properties(thunderc-sanitizer-options PROPERTIES POSITION_INDEPENDENT_CODE ON)
  link_libraries($<TARGET_OBJECTS:thunderc-sanitizer-options>)
  # libgomp leaks 8 bytes if it is unloaded with a library that never started a thread.
  link_libraries(-l:libgomp.so.1)
endif()
