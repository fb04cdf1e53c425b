# What `cmake --install`, the .deb and the wheel hold. The wheel's files lie in
# its environment as the others' do in a prefix, but for the Python package.
if(SKBUILD)
  set(prefix ${SKBUILD_DATA_DIR}/)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(THUNDERC_PYTHON_DIR .)
else()
  set(prefix "")
  set(programs bin)
  set(THUNDERC_PYTHON_DIR lib/python3/dist-packages CACHE STRING
      "Where below the prefix the Python package is installed")
  # The entry point is how torch.compile finds the backend.
  set(info ${PROJECT_BINARY_DIR}/thunderc-${PROJECT_VERSION}.dist-info)
  file(STRINGS pyproject.toml backend REGEX "^thunderc = ")
  string(REPLACE "\"" "" backend "${backend}")
  file(CONFIGURE OUTPUT ${info}/entry_points.txt CONTENT "[torch_dynamo_backends]\n${backend}\n")
  file(CONFIGURE OUTPUT ${info}/METADATA
       CONTENT "Metadata-Version: 2.1\nName: thunderc\nVersion: ${PROJECT_VERSION}\n")
  install(DIRECTORY ${info} DESTINATION ${THUNDERC_PYTHON_DIR})
endif()

install(TARGETS thunderc thunderc-run DESTINATION ${programs})
install(TARGETS thunderc-python DESTINATION ${THUNDERC_PYTHON_DIR}/thunderc)
install(DIRECTORY python/thunderc DESTINATION ${THUNDERC_PYTHON_DIR} PATTERN __pycache__ EXCLUDE)
install(FILES include/thunderc/thunderc.h DESTINATION ${prefix}include/thunderc)
install(FILES README.md CONTRIBUTING.md DESTINATION ${prefix}share/doc/thunderc)
install(DIRECTORY docs DESTINATION ${prefix}share/doc/thunderc)

include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/thundercConfig.cmake.in thundercConfig.cmake
                              INSTALL_DESTINATION lib/cmake/thunderc)
write_basic_package_version_file(thundercConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/thundercConfig.cmake
              ${PROJECT_BINARY_DIR}/thundercConfigVersion.cmake cmake/thundercLibrary.cmake
        DESTINATION ${prefix}lib/cmake/thunderc)

# Man pages and completions, from each tool's --help.
find_program(THUNDERC_PYTHON3 python3 REQUIRED)
foreach(tool thunderc thunderc-run)
  add_custom_command(
    OUTPUT share/man/man1/${tool}.1
    COMMAND ${THUNDERC_PYTHON3} ${PROJECT_SOURCE_DIR}/scripts/describe_options.py
            $<TARGET_FILE:${tool}> share
    DEPENDS ${tool} scripts/describe_options.py)
  add_custom_target(${tool}-manual ALL DEPENDS share/man/man1/${tool}.1)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION ${prefix}share)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiles PyTorch traces into small shared libraries")
set(CPACK_PACKAGE_CONTACT "The thunderc project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libgcc-s1, libstdc++6 (>= 12), libgomp1, zlib1g")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3 (>= 3.10), cmake")
include(CPack)
