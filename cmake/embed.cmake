# Compiles the files of some folders into the binary, for base/embedded.hpp.

# tebuild_embed(result FOLDERS folder... BINARIES file...)
# A binary is named by its path from the build folder.
function(tebuild_embed result)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;BINARIES")
  list(TRANSFORM arg_BINARIES PREPEND "${PROJECT_BINARY_DIR}/" OUTPUT_VARIABLE binary_paths)
  list(TRANSFORM arg_FOLDERS APPEND "/*" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${patterns})
  list(FILTER files EXCLUDE REGEX "__pycache__")
  list(TRANSFORM files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE paths)
  set(output "${PROJECT_BINARY_DIR}/embedded_files.cpp")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DBINARIES=${arg_BINARIES}" "-DOUTPUT=${output}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${paths} ${binary_paths} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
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
  cmake_path(GET OUTPUT PARENT_PATH build_folder)
  foreach(file IN LISTS BINARIES)
    file(READ "${build_folder}/${file}" digits HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${digits}")
    string(APPEND entries "{\"${file}\", \"${text}\"sv},\n")
  endforeach()
  file(WRITE "${OUTPUT}" "#include \"tebuild/base/embedded.hpp\"
using namespace std::string_view_literals;
std::span<const tebuild::EmbeddedFile> tebuild::embedded_files() {
static constexpr EmbeddedFile files[] = {\n${entries}};
return files;
}\n")
endif()
