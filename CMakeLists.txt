cmake_minimum_required(VERSION 3.25)
include(cmake/Compiler.cmake)
# LLVM's package runs C checks, so C has to be enabled too.
project(thunderc VERSION 0.3.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-unused-parameter
                    -Wno-missing-designated-field-initializers)
add_link_options(-fuse-ld=lld -Wl,--gc-sections)
include_directories(include)

include(cmake/Dependencies.cmake)
include(cmake/Sanitize.cmake)
include(cmake/PrecompiledHeader.cmake)
include(cmake/Levels.cmake)

# A folder with a CMakeLists.txt is part of the build.
file(GLOB parts CONFIGURE_DEPENDS dialects/CMakeLists.txt lib/*/CMakeLists.txt
     tools/*/CMakeLists.txt python/CMakeLists.txt test/CMakeLists.txt)
if(SKBUILD)
  list(FILTER parts EXCLUDE REGEX "/(test|thunderc-opt)/CMakeLists.txt$")
endif()
foreach(part ${parts})
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)
