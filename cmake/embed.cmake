# Compiles the files of some folders into the binary, for base/embedded.hpp.

function(tebuild_embed result)
  list(TRANSFORM ARGN APPEND "/*" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${patterns})
  list(FILTER files EXCLUDE REGEX "__pycache__")
  list(TRANSFORM files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE paths)
  set(output "${PROJECT_BINARY_DIR}/embedded_files.cpp")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DOUTPUT=${output}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${paths} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Embedding files"
    VERBATIM)
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  set(entries "")
  foreach(file IN LISTS FILES)
    file(READ "${file}" text)
    string(APPEND entries "{\"${file}\", R\"tebuild_embed(${text})tebuild_embed\"sv},\n")
  endforeach()
  file(WRITE "${OUTPUT}" "#include \"tebuild/base/embedded.hpp\"
using namespace std::string_view_literals;
std::span<const tebuild::EmbeddedFile> tebuild::embedded_files() {
static constexpr EmbeddedFile files[] = {\n${entries}};
return files;
}\n")
endif()
