# thunderc_add_library(<name> <trace> [STATIC | SHARED] [NO_HEADER] [NAME <identifier>]
#                      [CPU <cpu>...] [WEIGHTS <file>...] [OPTIONS <argument>...])
#
# Makes a library target of a trace. Whatever links to it can include <identifier>.h and call
# <identifier>_call. The identifier is the target's name unless given. With NO_HEADER, it is
# called through <identifier>_get_library.
function(thunderc_add_library target trace)
  cmake_parse_arguments(PARSE_ARGV 2 arg "STATIC;SHARED;NO_HEADER" "NAME" "CPU;WEIGHTS;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR (arg_STATIC AND arg_SHARED))
    message(FATAL_ERROR "thunderc_add_library(${target}): cannot make sense of '${ARGN}'")
  endif()
  set(kind STATIC)
  if(arg_SHARED)
    set(kind SHARED)
  endif()
  set(name ${arg_NAME})
  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER ${target} name)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.thunderc")
  set(object "${folder}/${name}.o")
  file(MAKE_DIRECTORY "${folder}")
  get_filename_component(trace "${trace}" ABSOLUTE)
  set(inputs "${trace}")
  set(outputs "${object}")
  set(options "")
  if(NOT arg_NO_HEADER)
    list(APPEND outputs "${folder}/${name}.h")
    list(APPEND options --header "${folder}/${name}.h")
  endif()
  if(arg_CPU)
    list(JOIN arg_CPU "," cpus)
    list(APPEND options --cpu ${cpus})
  endif()
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$" AND NOT arg_OPTIONS MATCHES "--triple")
    list(APPEND options --triple aarch64-linux-gnu)
  endif()
  foreach(weights IN LISTS arg_WEIGHTS)
    get_filename_component(weights "${weights}" ABSOLUTE)
    list(APPEND inputs "${weights}")
    list(APPEND options --weights "${weights}")
  endforeach()

  add_custom_command(
    OUTPUT ${outputs}
    COMMAND thunderc::thunderc "${trace}" -o "${object}" --name ${name}
            --depfile "${object}.d" ${options} ${arg_OPTIONS}
    DEPENDS thunderc::thunderc ${inputs}
    DEPFILE "${object}.d"
    COMMENT "Compiling ${trace} with thunderc"
    VERBATIM)
  add_library(${target} ${kind} ${outputs})
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(C IN_LIST languages)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
  else()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${target} PUBLIC thunderc::headers PRIVATE gomp m ${CMAKE_DL_LIBS})
endfunction()
