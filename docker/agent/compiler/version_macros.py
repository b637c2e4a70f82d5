"""Projects define their version for every file, as in -DVERSION_INFO=1.2.0, and few files use it.

The value of such a macro is left out of the command's key, and is an input only of a file that can expand it.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable

from .call import Call, Option
from .caller import run
from .config import Config
from .files import write_file
from .gpu_targets import GPU_OPTIONS, gpu_options, own_targets
from .observation import contains

# nvcc reads a comma as the start of another definition.
CHANGES_WITH_RELEASE = re.compile(
    r"\w*(VERSION|COMMIT|REVISION|GIT_|BUILD_(NUMBER|DATE|TIME))\w*=[^,]*|\w+=[^,]*\d\.\d+\.\d[^,]*"
)
# With these options the object has the command line, or every macro.
RECORDS_MACROS = re.compile(r"-g\w*3$|-[fg]record-|-fdebug-macro|-dD")
# The preprocessor refuses to expand these macros, since the inner one takes no argument.
TRAP = "#define TEBUILD_TRAP()\n#define {} TEBUILD_TRAP(0)\n"


def name_in(option: Option) -> str:
    return option.value.partition("=")[0] if option.name == "-D" else ""


def values_in(call: Call) -> dict[str, str]:
    """Returns each such macro's definition by its name. Those in response files stay in the key."""
    chosen = [
        option
        for option in call.options
        if option.name == "-D" and not option.origin and CHANGES_WITH_RELEASE.fullmatch(option.value)
    ]
    if not chosen or call.makes_precompiled_header():
        return {}
    if any(RECORDS_MACROS.match(option.name) for option in call.host_options()):
        return {}
    times_defined = Counter(map(name_in, call.host_options()))
    return {name_in(option): option.value for option in chosen if times_defined[name_in(option)] == 1}


def without_values(call: Call) -> Call:
    macros = values_in(call)
    masked = call.copy()
    masked.options = [
        option._replace(words=("-D", name_in(option), "=")) if name_in(option) in macros else option
        for option in call.options
    ]
    return masked


def passes_of(call: Call) -> list[list[str]]:
    """The options for each time that the compiler preprocesses the file."""
    if not call.is_nvcc:
        return [[]]
    targets = [[f"-arch=compute_{target}"] for target in sorted(own_targets(gpu_options(call)))] or [[]]
    return [*targets, [*targets[0], "-Xcompiler=-U__CUDA_ARCH__"]]


def expands_any(names: list[str], call: Call, config: Config, scratch: str) -> bool:
    """Asks the preprocessor, since pasted tokens can spell a name that no file has."""
    trap = f"{scratch}/version-macros.h"
    write_file(trap, "".join(map(TRAP.format, names)))
    bare = call.copy()
    bare.remove_if(lambda option: name_in(option) in names or option.name in ("-c", "-dc", "-dw"))
    if call.is_nvcc:
        bare.remove(*GPU_OPTIONS)
    argv = [config.program(call.name), "-include", trap, *bare.words(), "-E"]
    env = {**bare.env, "TMPDIR": scratch}
    return any(run([*argv, *more], env, stdout=os.devnull, stderr=os.devnull) for more in passes_of(call))


def used_by(call: Call, files: Iterable[str], config: Config, scratch: str) -> list[str]:
    """Returns the names of the macros whose values may matter to a compile with these files."""
    names = list(values_in(call))
    if not names:
        return []
    files = list(filter(os.path.isfile, files))
    named = [name for name in names if any(contains(path, name) for path in files)]
    others = [name for name in names if name not in named]
    return names if others and expands_any(others, call, config, scratch) else named
