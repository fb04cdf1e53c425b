# What scripts/guard-pages preloads. It exports only dlsym, and needs no library that a Python may
# have its own version of.
thunderc_never_sanitize()
find_library(FFI_ARCHIVE NAMES libffi_pic.a ffi REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(guard-pages MODULE ${sources} ${PROJECT_SOURCE_DIR}/lib/Runtime/Shared/Strided.cpp)
set_target_properties(guard-pages PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden)
target_link_libraries(guard-pages PRIVATE ${FFI_ARCHIVE})
target_link_options(guard-pages PRIVATE -static-libstdc++ -Wl,--exclude-libs,ALL)
