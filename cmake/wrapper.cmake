# Compiles the native programs of the compiler wrapper, which the agent takes into its containers.
# They link no C library, and take none of the project's flags.

function(tebuild_compile_wrapper result)
  set(source "${PROJECT_SOURCE_DIR}/docker/agent/compiler/native")
  set(folder "docker/agent/compiler/native/${CMAKE_SYSTEM_PROCESSOR}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  foreach(name client divert observe)
    add_custom_command(
      OUTPUT "${PROJECT_BINARY_DIR}/${folder}/${name}"
      COMMAND "${CMAKE_CXX_COMPILER}" -x c ${name}.c -x none @${name}.options -Wall -Wextra -Wshadow
              $<$<BOOL:${TEBUILD_WERROR}>:-Werror> -o "${PROJECT_BINARY_DIR}/${folder}/${name}"
      DEPENDS "${source}/${name}.c" "${source}/${name}.options" "${source}/system.h"
      WORKING_DIRECTORY "${source}"
      COMMENT "Compiling the wrapper's ${name}"
      VERBATIM COMMAND_EXPAND_LISTS)
    list(APPEND programs "${folder}/${name}")
  endforeach()
  set(${result} "${programs}" PARENT_SCOPE)
endfunction()
