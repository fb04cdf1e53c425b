# Makes a library with the name `soname` and an empty function for each that system-symbols.txt lists.
# Linking against it records which version of each is meant, whatever system thunderc was built on.
function(thunderc_add_stub triple prefix soname)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS system-symbols.txt)
  file(STRINGS system-symbols.txt rows REGEX "^${soname} ")
  foreach(row ${rows})
    string(REGEX REPLACE "([^ ]+)[*]" "\\1 \\1f" row "${row}")
    # The x86-64 vector function ABI's names for SSE, AVX2 and AVX-512.
    string(REGEX REPLACE " (v+_[^ ]+)"
           " _ZGVbN2\\1 _ZGVbN4\\1f _ZGVdN4\\1 _ZGVdN8\\1f _ZGVeN8\\1 _ZGVeN16\\1f" row "${row}")
    separate_arguments(row)
    list(POP_FRONT row library version)
    # aarch64's history starts with glibc 2.17.
    if(triple MATCHES aarch64 AND version MATCHES "GLIBC_(.*)" AND CMAKE_MATCH_1 VERSION_LESS 2.17)
      set(version GLIBC_2.17)
    endif()
    list(APPEND versions ${version})
    foreach(name ${row})
      string(APPEND assembly ".globl ${name}\n.type ${name}, @function\n${name}:\n")
      string(APPEND names_of_${version} "${name}; ")
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES versions)
  foreach(version ${versions})
    string(APPEND script "${version} { ${names_of_${version}}};\n")
  endforeach()

  set(stub ${prefix}${soname}.stub)
  file(GENERATE OUTPUT ${stub}.s CONTENT "${assembly}")
  file(GENERATE OUTPUT ${stub}.map CONTENT "${script}")
  add_custom_command(
    OUTPUT ${stub}
    COMMAND ${CMAKE_C_COMPILER} --target=${triple} -fuse-ld=lld -shared -nostdlib -s
            -Wl,--hash-style=gnu,--version-script=${stub}.map,-soname,${soname} ${stub}.s -o ${stub}
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${stub}.s ${CMAKE_CURRENT_BINARY_DIR}/${stub}.map)
  set(embedded ${embedded} ${stub} PARENT_SCOPE)
endfunction()
