#pragma once

#include "tebuild/verify/loader.hpp"
#include "tebuild/verify/subject.hpp"

/// The rules that `verify` applies, some of which `tag` applies to a new name. Each group here is one file
/// of src/verify/rules/. A rule also has a row in data/wheel-rules.json and one in docs/checks.md.
namespace tebuild::verify {

// archive.cpp: the archive against its RECORD and WHEEL files.

/// `hashes` has one for each member; an empty one is not compared.
void check_record(const Archive& archive, const Record& record, const Strings& hashes, Report& report);
void check_layout(const Archive& archive, Subject& wheel);

// metadata.cpp: METADATA against the file name and the archive.

void check_identity(const packaging::WheelName& name, const Metadata& metadata, Report& report);
void check_local_version(Subject& wheel);
void check_requirement_syntax(Subject& wheel);
void check_license_files(const Archive& archive, Subject& wheel);

// installer.cpp: what pip refuses, beyond a damaged archive and a name that disagrees.

void check_tags(Subject& wheel);
void check_info_files(const Archive& archive, Subject& wheel);
void check_install_paths(const Archive& archive, Subject& wheel);

// files.cpp: what is in the wheel, and should not be.

void check_files(const Archive& archive, Subject& wheel);

// platform.cpp: the binaries against the platform tag.

void check_platforms(Subject& wheel);
/// Compares the wheel with the arch and the ceiling of its target.
void check_target_platform(Subject& wheel);
/// Checks what a binary demands of the loader, the kernel and the CPU.
void check_segments(Subject& wheel);

// modules.cpp: Python's extension modules.

/// This check needs only the members' names.
void check_extension_suffixes(const Archive& archive, Subject& wheel);
void check_modules(Subject& wheel);

// python_abi.cpp: the symbols from CPython against the ABI tag.

void check_python_abi(Subject& wheel);

// libraries.cpp: where each needed library comes from.

void check_search_paths(Subject& wheel, const Linkage& linkage);
void check_needed_libraries(Subject& wheel, const Linkage& linkage, bool checks_requirements = true);
void check_library_paths(Subject& wheel, const Linkage& linkage);
/// Checks the names of NVIDIA's libraries that the wheel opens while it runs.
void check_opened_names(Subject& wheel);

// symbols.cpp: imports and exports.

void check_imports(Subject& wheel, const Linkage& linkage);
void check_exports(Subject& wheel);

// cuda.cpp: the binaries against the CUDA and the C++ ABI that are claimed.

void check_claims(Subject& wheel);
void check_bundled_drivers(const Archive& archive, Subject& wheel);

// gpu_code.cpp: the GPUs that are promised.

/// This check comes first: in a rehearsal, it puts the targets that nvcc was asked for in the place of the
/// GPU code.
void check_rehearsed_code(Subject& wheel);
void check_gpu_code(Subject& wheel, const Linkage& linkage);

// variant.cpp: a wheel variant's properties against its binaries, and against its namesakes.

void check_variant(const Archive& archive, Subject& wheel);
void check_variant_label(Subject& wheel, const Subjects& set);

// framework.cpp: the requirement on the framework that it was built against.

void check_framework_version(Subject& wheel, const Linkage& linkage);

// sharing.cpp: the binaries and requirements against the tuples of `shared_by`.
void check_shared_pythons(Subject& wheel);
void check_shared_framework(Subject& wheel);

// set.cpp: the wheels against each other.

void check_versions(Subject& wheel, const Subjects& set, const Linkage& linkage);
void check_file_conflicts(Subject& wheel, const Linkage& linkage);

}  // namespace tebuild::verify
