file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(thunderc-run ${sources})
target_compile_definitions(thunderc-run PRIVATE THUNDERC_VERSION="${PROJECT_VERSION}")
target_link_libraries(thunderc-run PRIVATE thunderc-Loader CLI11::CLI11)
