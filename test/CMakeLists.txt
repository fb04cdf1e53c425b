# The unit tests. lit and pytest need nothing built; scripts/test runs all three.
find_package(doctest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(thunderc-unit ${sources})
thunderc_use_mlir(thunderc-unit)
target_include_directories(thunderc-unit PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(thunderc-unit PUBLIC doctest::doctest)
foreach(level Symbolic Prims Import Kernel CodeGen Target Driver Loader)
  if(TARGET thunderc-${level})
    target_link_libraries(thunderc-unit PUBLIC thunderc-${level})
  endif()
endforeach()

add_subdirectory(StandIn)
