# One precompiled header serves every file that uses MLIR. Its source is copied
# to the user's cache folder because clang records that path: from there, every
# clone makes the same bytes, and so shares entries in the compiler cache.
set(THUNDERC_CACHE_DIR ${PROJECT_BINARY_DIR} CACHE PATH
    "Folder for what clones of the project may share")

set(pch_original ${CMAKE_CURRENT_LIST_DIR}/Precompiled.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pch_original})
file(MD5 ${pch_original} pch_hash)
set(pch_source ${THUNDERC_CACHE_DIR}/precompiled-${pch_hash}.h)
configure_file(${pch_original} ${pch_source} COPYONLY)

set(THUNDERC_PCH ${PROJECT_BINARY_DIR}/precompiled.pch)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
separate_arguments(pch_flags UNIX_COMMAND
                   "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}")
add_custom_command(
  OUTPUT ${THUNDERC_PCH}
  COMMAND ${CMAKE_CXX_COMPILER} ${pch_flags} -std=c++20
          -isystem ${LLVM_INCLUDE_DIR} -fpch-instantiate-templates
          -Xclang -fno-pch-timestamp -x c++-header ${pch_source}
          -MD -MF ${THUNDERC_PCH}.d -o ${THUNDERC_PCH}
  DEPENDS ${pch_source}
  DEPFILE ${THUNDERC_PCH}.d
  WORKING_DIRECTORY ${THUNDERC_CACHE_DIR}
  COMMENT "Precompiling MLIR's headers")
add_custom_target(thunderc-pch DEPENDS ${THUNDERC_PCH})
