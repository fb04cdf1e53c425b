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
