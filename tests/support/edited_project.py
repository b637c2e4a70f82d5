"""A small C++ and CUDA project, random edits to it, and the comparison of a warm build with a cold one."""

import json
import random
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import clean_environment
from .cache_damage import DAMAGES, cache_files
from .engines import HOST
from .projects import commit_all, git, only, write_files, write_release_file

# Each kind of input has a file of its own, so that the miss for one edit cannot hide another's stale hit.
UNITS = {
    "search.cpp": '#include "shadowed.h"\nint search = SHADOWED;\n',
    "optional.cpp": "#if __has_include(<more/optional.h>)\nint optional = 1;\n#endif\n",
    "embed.cpp": 'asm(".pushsection .rodata\\n.incbin \\"data.bin\\"\\n.popsection");\n',
    "flags.cpp": "#include <by_cpath.h>\nint flags[] = {BY_ARGUMENT, BY_FILE, BY_CPATH, FORCED};\n",
    "stamp.cpp": 'const char* stamp = VERSION " " __DATE__;\n',
    "kernel.cu": """
        #if defined(__CUDA_ARCH__) && __has_include("device.h")
        #include "device.h"
        #else
        #define DEVICE 0
        #endif
        __global__ void fill(int* x) { x[0] = DEVICE; x[1] = PREPENDED; x[2] = APPENDED; x[3] = BY_FILE; }
        const char* flavour = "flavour " FLAVOUR(APPENDED);
    """,
}
# Each of these makes the preprocessor look for the same file. {} is its name, with quotes or brackets.
INCLUDES = [
    "#include {}",
    "  #  include /* two\n lines */ {}",
    "#inc\\\nlude \\\n {}",
    "%:include {}",
    "#define NAME {}\n#include NAME",
    "#define SAME(x) x\n#include SAME({})",
]
CONDITIONS = [
    "#if __has_include({})",
    "#if /* two\n lines */ __has_include({})",
    "#if __has_\\\ninclude \\\n ({})",
    "#define FOUND(x) __has_include(x)\n#if FOUND({})",
    "#define JOIN(a, b) a##b\n#if JOIN(__has_, include)({})",
    "#if 0\n%:elif __has_include({})",
]
# Debian 12's names for one compiler.
COMPILERS = ["g++", "c++", "g++-12", "/usr/bin/g++", "/usr/bin/c++", f"{HOST}-linux-gnu-g++-12"]
# This script prints the command for each file.
COMMANDS = """
import json, os, subprocess

version = subprocess.check_output(["git", "describe", "--tags", "--abbrev=0"], text=True).strip()
FLAGS = {
    "flags.cpp": [*open("argument").read().split(), "@gcc.rsp", "-include", "forced.h"],
    "stamp.cpp": [f'-DVERSION="{version}"'],
    "kernel.cu": [*open("targets").read().split(), "-Xptxas", "-v", "--options-file", "nvcc.rsp", "-include", "flavour.h"],
}
commands = {}
for name in sorted(name for name in os.listdir("src") if name.endswith((".cpp", ".cu"))):
    compiler = ["nvcc", "-Xcompiler=-fPIC"] if name.endswith(".cu") else [open("compiler").read(), "-fPIC"]
    commands[name] = [*compiler, "-Iinc1", "-Iinc2", *FLAGS.get(name, []), "-c", f"src/{name}"]
if __name__ == "__main__":
    print(json.dumps(commands))
"""
SETUP = """
import runpy, subprocess
from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

listed = runpy.run_path("commands.py")
version = listed["version"]

class Build(build_py):
    def run(self):
        super().run()
        for name, command in listed["commands"].items():
            subprocess.check_call([*command, "-o", f"/tmp/{name}.o"])
        objects = [f"/tmp/{name}.o" for name in listed["commands"]]
        subprocess.check_call(["g++", "-shared", *objects, "-lcudart", "-o", f"{self.build_lib}/tiny/libtiny.so"])

class Binary(Distribution):
    def has_ext_modules(self):
        return True

setup(name="tiny", version=version, packages=["tiny"], package_data={"tiny": ["tool.sh"]},
      cmdclass={"build_py": Build}, distclass=Binary)
"""
FILES = {
    **{f"src/{name}": text for name, text in UNITS.items()},
    "setup.py": SETUP,
    "commands.py": COMMANDS,
    "compiler": "g++",
    "targets": "-arch=sm_90",
    "inc1/README": "A folder that appears in the search path makes every file compile again.",
    "tiny/__init__.py": "",
    "tiny/tool.sh": "#!/bin/sh\n",
    "inc2/shadowed.h": "#define SHADOWED 0\n",
    "inc2/data.bin": "0",
    "inc2/forced.h": "#define FORCED 0\n",
    "inc2/flavour.h": "#define TEXT(x) #x\n#define FLAVOUR(x) TEXT(x)\n",
    "cpath0/by_cpath.h": "#define BY_CPATH 0\n",
    "cpath1/by_cpath.h": "#define BY_CPATH 1\n",
    "argument": "-DBY_ARGUMENT=0",
    "gcc.rsp": "-DBY_FILE=0",
    "nvcc.rsp": "-DBY_FILE=0",
}
ROW = {"cuda": "13.0", "sm": "90"}


def gencodes(*targets):
    return " ".join(f"-gencode=arch=compute_{each},code=sm_{each}" for each in targets)


def library_in(outcome):
    with zipfile.ZipFile(outcome["file"]) as wheel:
        return wheel.read("tiny/libtiny.so")


class EditedProject:
    """Each edit returns the files that may be compiled again because of it."""

    def __init__(self, folder, seed=0, **row):
        self.row = {**ROW, **row}
        self.folder, self.source = folder, folder / "project"
        self.random = random.Random(seed)
        self.count = 0
        self.env = {
            "NVCC_PREPEND_FLAGS": "-DPREPENDED=0",
            "NVCC_APPEND_FLAGS": "-DAPPENDED=0",
            "CPATH": "cpath0",
        }
        write_files(self.source, FILES)
        self.write_release_file()
        commit_all(self.source)
        git(self.source, "tag", "1.0")

    def write_release_file(self, flavour=None):
        wheel = {"env": self.env, "test": {}, **({"local_version": "{flavour}"} if flavour else {})}
        row = {**self.row, **({"flavour": flavour} if flavour else {})}
        self.file = write_release_file(self.source, row, wheel)

    def number(self):
        self.count += 1
        return self.count

    def write(self, name, text, *units):
        write_files(self.source, {name: text.format(self.number())})
        return set(units)

    def toggle(self, names, text, unit):
        """Adds or removes one of the files, and with the last one its folder."""
        path = self.source / self.random.choice(names)
        if not path.exists():
            return self.write(path, text, unit)
        path.unlink()
        if not any(file.is_file() for file in path.parent.rglob("*")):
            shutil.rmtree(path.parent)
        return {unit}

    def set_variable(self, name, value, *units):
        self.env[name] = value.format(self.number())
        self.write_release_file()
        return set(units)

    def edit_source(self):
        name = self.random.choice(sorted(UNITS))
        with open(self.source / "src" / name, "a") as file:
            file.write(f"\nint added_{self.number()} = 1;\n")
        return {name}

    def edit_spelling(self):
        include = self.random.choice(INCLUDES).format('"shadowed.h"')
        condition = self.random.choice(CONDITIONS).format("<more/optional.h>")
        write_files(self.source, {"src/search.cpp": f"{include}\nint search = SHADOWED;\n"})
        write_files(self.source, {"src/optional.cpp": f"{condition}\nint optional = 1;\n#endif\n"})
        return {"search.cpp", "optional.cpp"}

    def edit_compiler_name(self):
        return self.write("compiler", self.random.choice(COMPILERS))

    def edit_gpu_targets(self):
        """The row's own target is always among them."""
        targets = sorted([90, *self.random.sample([80, 86, 100], self.random.randint(0, 2))])
        return self.write("targets", gencodes(*targets), "kernel.cu")

    def edit_cache(self):
        files = cache_files(self.folder / "warm/cache")
        for file in self.random.sample(files, len(files) // 2):
            self.random.choice(DAMAGES)(file, self.random.choice(files), self.random)
        return self.write("README", "{}", *UNITS)  # or the wheel would be left as it is

    def edit_header(self):
        return self.write("inc2/shadowed.h", "#define SHADOWED {}\n", "search.cpp")

    def edit_shadow(self):
        return self.toggle(["inc1/shadowed.h", "src/shadowed.h"], "#define SHADOWED {}\n", "search.cpp")

    def edit_optional_header(self):
        return self.toggle(["inc1/more/optional.h"], "// {}\n", "optional.cpp")

    def edit_device_header(self):
        return self.toggle(["inc1/device.h", "src/device.h"], "#define DEVICE {}\n", "kernel.cu")

    def edit_embedded_file(self):
        return self.write("inc2/data.bin", "data {}", "embed.cpp")

    def edit_embedded_shadow(self):
        return self.toggle(["inc1/data.bin", "data.bin"], "shadow {}", "embed.cpp")

    def edit_forced_include(self):
        return self.toggle(["inc1/forced.h", "forced.h"], "#define FORCED {}\n", "flags.cpp")

    def edit_argument(self):
        return self.write("argument", "-DBY_ARGUMENT={}", "flags.cpp")

    def edit_response_file(self):
        return self.write("gcc.rsp", "-DBY_FILE={}", "flags.cpp")

    def edit_options_file(self):
        return self.write("nvcc.rsp", "-DBY_FILE={}", "kernel.cu")

    def edit_prepended_flags(self):
        return self.set_variable("NVCC_PREPEND_FLAGS", "-DPREPENDED={}", "kernel.cu")

    def edit_appended_flags(self):
        return self.set_variable("NVCC_APPEND_FLAGS", "-DAPPENDED={}", "kernel.cu")

    def edit_cpath(self):
        return self.set_variable("CPATH", "cpath1" if self.env["CPATH"] == "cpath0" else "cpath0", *UNITS)

    def edit_unrelated_file(self):
        return self.write(self.random.choice(["src/unrelated.h", "inc2/unrelated.h", "README"]), "// {}\n")

    def edit_mode(self):
        tool = self.source / "tiny/tool.sh"
        tool.chmod(tool.stat().st_mode ^ 0o111)
        return set()

    def edit_commit(self):
        """On another day, so that __DATE__ changes."""
        git(self.source, "add", "--all")
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
        date = {"GIT_COMMITTER_DATE": f"{1_700_000_000 + 86_400 * self.number()} +0000"}
        command = [
            "git",
            "-C",
            self.source,
            *identity,
            "commit",
            "--quiet",
            "--allow-empty",
            "--message=Edit",
        ]
        subprocess.run(command, env=clean_environment(date), check=True)
        return {"stamp.cpp"}

    def edit_tag(self):
        """Of the same commit, if that has no tag yet."""
        tags = subprocess.check_output(["git", "-C", self.source, "tag", "--points-at=HEAD"])
        if tags:
            self.edit_commit()
        git(self.source, "tag", f"1.{self.number()}")
        return {"stamp.cpp"}

    def random_steps(self):
        """One to three edits a step. Every kind comes once before any comes again."""
        while True:
            deck = [getattr(self, name) for name in dir(self) if name.startswith("edit_")]
            self.random.shuffle(deck)
            while deck:
                size = self.random.randint(1, 3)
                yield deck[:size]
                deck = deck[size:]

    def build(self, engine, name, *options):
        folders = ["--out", self.folder / name / "out", "--cache", self.folder / name / "cache"]
        return engine.wheel(self.file, *folders, "--no-smoke-test", *options)

    def check_objects(self, warm, edits, units):
        """The same with no container. `warm` is a Wrapper whose cache is in the folder "warm/cache"."""
        what = [edit.__name__ for edit in edits]
        touched = {unit for edit in edits for unit in edit()} if edits else units
        epoch = subprocess.check_output(["git", "-C", self.source, "log", "-1", "--format=%ct"], text=True)
        warm.env |= {**self.env, "SOURCE_DATE_EPOCH": epoch.strip()}
        commands = json.loads(subprocess.check_output([sys.executable, "-S", "commands.py"], cwd=self.source))
        for unit in units:
            command, output = commands[unit], self.folder / "unit.o"
            result = warm.compile(*command, "-o", output)
            assert result == "hit" or (result == "miss" and unit in touched), (unit, what)
            made = output.read_bytes()
            if unit.endswith(".cu"):  # nvcc's own temporary names differ from run to run
                with warm.without_cache():
                    warm.run(*command, "-o", output)
            else:
                subprocess.run([*command, "-o", output], cwd=self.source, env=warm.env, check=True)
            assert made == output.read_bytes(), f"a stale {unit} after {what}"

    def check_step(self, engine, edits):
        """Needs an earlier build named "warm". The cold one has its own cache, or it would refresh that."""
        what = [edit.__name__ for edit in edits]
        touched = {unit for edit in edits for unit in edit()}
        with ThreadPoolExecutor() as pool:
            builds = [pool.submit(self.build, engine, *each) for each in (["warm"], ["cold", "--no-cache"])]
        warm, cold = (only(each.result()) for each in builds)
        assert Path(warm["file"]).name == Path(cold["file"]).name, what
        assert Path(warm["file"]).read_bytes() == Path(cold["file"]).read_bytes(), (
            f"a stale wheel after {what}"
        )
        assert cold["manifest"]["usage"]["cache_hits"] == "0"
        if warm["result"] == "built":
            assert int(warm["manifest"]["usage"]["cache_hits"]) >= len(UNITS) - len(touched), what
        return warm
