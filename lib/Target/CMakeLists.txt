thunderc_add_level(Target CodeGen)

# Not an ordinary source: the compiler cache would not see what it includes.
get_target_property(embedded thunderc-runtime EMBEDDED)
get_target_property(runtime_folder thunderc-runtime BINARY_DIR)
get_target_property(has_aarch64 thunderc-runtime HAS_AARCH64)
add_custom_command(
  OUTPUT LinkInputs.o
  COMMAND ${CMAKE_C_COMPILER} -c -I${runtime_folder} -Wa,-defsym,hasAArch64=${has_aarch64}
          ${CMAKE_CURRENT_SOURCE_DIR}/LinkInputs.s -o LinkInputs.o
  DEPENDS LinkInputs.s thunderc-runtime ${embedded})
target_sources(thunderc-Target PRIVATE LinkInputs.o)

# lld initialises every back end that LLVM has. Empty functions in place of the
# unused ones keep those out of the tools, which then link and start sooner.
set(unused_targets ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_targets AArch64 X86 NVPTX)
set(definitions "")
foreach(target ${unused_targets})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    string(APPEND definitions "extern \"C\" void LLVMInitialize${target}${part}() {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT UnusedTargets.cpp CONTENT "${definitions}")
add_library(thunderc-unused-targets OBJECT UnusedTargets.cpp)
target_link_libraries(thunderc-Target INTERFACE $<TARGET_OBJECTS:thunderc-unused-targets>)
