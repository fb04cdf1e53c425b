find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config)
execute_process(COMMAND ${LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm_prefix
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
foreach(package MLIR LLD CLI11 nlohmann_json)
  string(TOLOWER ${package} folder)
  find_package(${package} QUIET CONFIG HINTS ${llvm_prefix}/lib/cmake/${folder})
  if(NOT ${package}_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
    message(FATAL_ERROR "${package} was not found, or is not LLVM 22's. ${THUNDERC_WHAT_TO_INSTALL}")
  endif()
endforeach()

find_package(Eigen3 3.4 REQUIRED NO_MODULE)

# libarchive reads the ZIP of a .pt2. It is linked statically, with what its ZIP
# reader refers to, so that an installed thunderc needs nothing more.
add_library(thunderc-zip INTERFACE)
foreach(name archive bz2 lzma nettle)
  find_library(THUNDERC_LIB${name} lib${name}.a)
  if(NOT THUNDERC_LIB${name})
    message(FATAL_ERROR "lib${name}.a was not found. ${THUNDERC_WHAT_TO_INSTALL}")
  endif()
  target_link_libraries(thunderc-zip INTERFACE ${THUNDERC_LIB${name}})
endforeach()

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS}
                    ${PROJECT_BINARY_DIR}/include)

# Loading libMLIR.so and libLLVM.so takes a third of a small compilation, so the
# tools link the archives. MLIR's own targets would pull in the shared LLVM;
# lld resolves archives in any order and takes only what is used.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER archives EXCLUDE REGEX "TableGen|Tblgen|Test|CAPI|Lsp|LSP|Exegesis")
# A manylinux wheel may count on the system for zlib, but not for zstd.
add_library(thunderc-llvm INTERFACE)
target_link_libraries(thunderc-llvm INTERFACE
  ${LLVM_LIBRARY_DIR}/liblldELF.a ${LLVM_LIBRARY_DIR}/liblldCommon.a ${archives}
  ZLIB::ZLIB zstd::libzstd_static)
