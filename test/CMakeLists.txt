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

# Only to check the runtime's own declarations against.
find_path(CUDA_INCLUDE_DIR cublas_v2.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(CUDA_INCLUDE_DIR)
  set_source_files_properties(unit/CudaApi.cpp PROPERTIES COMPILE_OPTIONS -isystem${CUDA_INCLUDE_DIR})
endif()

add_subdirectory(fuzz)
add_subdirectory(GuardPages)
add_subdirectory(StandIn)
add_dependencies(thunderc-unit stand-in)
set_source_files_properties(unit/RuntimeCuda.cpp PROPERTIES
  COMPILE_DEFINITIONS STAND_IN_DRIVER="$<TARGET_SONAME_FILE:stand-in-driver>")
