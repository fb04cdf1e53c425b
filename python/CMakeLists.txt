# The package, in build/python. It uses only CPython's stable ABI, so it serves
# every version from 3.10, whichever one supplies the headers.
file(GLOB python_includes /usr/include/python3.[1-9][0-9])
find_path(PYTHON_INCLUDE_DIR Python.h HINTS ${python_includes} REQUIRED)
set(package ${CMAKE_CURRENT_BINARY_DIR}/thunderc)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(thunderc-python MODULE ${sources})
set_target_properties(thunderc-python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
  CXX_VISIBILITY_PRESET hidden)
target_link_libraries(thunderc-python PRIVATE thunderc-Loader)
target_compile_definitions(thunderc-python PRIVATE Py_LIMITED_API=0x030A0000)
target_compile_options(thunderc-python PRIVATE -O2 -fno-plt)
target_include_directories(thunderc-python SYSTEM PRIVATE ${PYTHON_INCLUDE_DIR})
# A Python distribution may bring an older libstdc++ than the system's.
target_link_options(thunderc-python PRIVATE -static-libstdc++ -Wl,--exclude-libs,ALL)

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/thunderc
     thunderc/*.py thunderc/*.pyi thunderc/py.typed)
foreach(file ${files})
  configure_file(thunderc/${file} ${package}/${file} COPYONLY)
endforeach()
