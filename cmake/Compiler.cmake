# The precompiled header and the runtime need the clang that goes with LLVM.
string(CONCAT THUNDERC_WHAT_TO_INSTALL
  "Building thunderc needs clang, LLVM, MLIR and lld 22. On Debian or Ubuntu:\n"
  "  apt install clang-22 lld-22 llvm-22-dev liblld-22-dev libmlir-22-dev mlir-22-tools zlib1g-dev "
  "libzstd-dev libarchive-dev libeigen3-dev libcli11-dev nlohmann-json3-dev libxxhash-dev libdlpack-dev "
  "libgomp1 python3-dev\n"
  "A wheel that is already built needs none of them.")

find_program(THUNDERC_CLANG clang-22)
find_program(THUNDERC_CLANGXX clang++-22)
if(NOT CMAKE_CXX_COMPILER MATCHES "clang")
  if(NOT THUNDERC_CLANGXX)
    message(FATAL_ERROR "clang++-22 was not found. ${THUNDERC_WHAT_TO_INSTALL}")
  endif()
  set(CMAKE_C_COMPILER ${THUNDERC_CLANG})
  set(CMAKE_CXX_COMPILER ${THUNDERC_CLANGXX})
endif()
