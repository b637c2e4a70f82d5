"""A project that takes its version from its tag, and hands it to the compiler in both usual ways."""

import re
from pathlib import Path

from .projects import MODULE, commit_all, git, only, write_files, write_release_file

SETUP = """
import glob, subprocess
from setuptools import Extension, setup
version = subprocess.check_output(["git", "describe", "--tags"], text=True).strip()[1:]
with open("version.h", "w") as header:
    header.write(f'#define RELEASE "{version}"\\n')
macros = [("VERSION_INFO", f'"{version}"')]
setup(name="tiny", version=version, ext_modules=[Extension("tiny", sorted(glob.glob("*.c")), define_macros=macros)])
"""
USERS = {
    "by_header.c": '#include "version.h"\nconst char* release = RELEASE;\n',
    "by_macro.c": "const char* version = VERSION_INFO;\n",
}


def compiled_for_a_new_version(engine, folder, others):
    """Releases 1.0.0 and then 1.1.0. Returns how many files each compiled, and those that the second names."""
    source = folder / "project"
    plain = {f"plain{n}.c": f"int plain{n}(void) {{ return {n}; }}\n" for n in range(others)}
    answer = {"module.c": MODULE, "answer.c": "int answer(void) { return 42; }\n"}
    write_files(source, {"setup.py": SETUP, **answer, **USERS, **plain})
    file = write_release_file(source, wheel={"test": {}})
    commit_all(source)
    counts = []
    for year, version in enumerate(("1.0.0", "1.1.0"), 2020):
        git(source, "commit", "--allow-empty", "--message", version)
        git(source, "tag", f"v{version}")
        options = ["--no-smoke-test", "--expect-version", version, "--cache", folder / "cache"]
        epoch = {"SOURCE_DATE_EPOCH": (year - 1970) * 365 * 86400}
        outcome = only(engine.wheel(file, *options, "--out", folder / "out", env=epoch))
        counts.append(int(outcome["manifest"]["usage"]["cache_misses"]))
    log = Path(outcome["file"]).with_name("build.log").read_text()
    return counts, sorted(re.findall(r"^compiled, because .*: (.*)", log, re.M))
