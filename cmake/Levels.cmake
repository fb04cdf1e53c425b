# Lets a target's sources use MLIR and our dialects.
function(thunderc_use_mlir target)
  target_compile_options(${target} PRIVATE "SHELL:-include-pch ${THUNDERC_PCH}")
  get_target_property(sources ${target} SOURCES)
  set_source_files_properties(${sources} PROPERTIES OBJECT_DEPENDS ${THUNDERC_PCH})
  add_dependencies(${target} thunderc-pch thunderc-tablegen)
  target_link_libraries(${target} PUBLIC thunderc-llvm)
endfunction()

# thunderc_add_level(NAME [EARLIER_LEVEL...]) makes the library thunderc-NAME
# from every source below the current folder.
function(thunderc_add_level name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(thunderc-${name} STATIC ${sources})
  target_include_directories(thunderc-${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM ARGN PREPEND thunderc-)
  target_link_libraries(thunderc-${name} PUBLIC ${ARGN})
  thunderc_use_mlir(thunderc-${name})
endfunction()
