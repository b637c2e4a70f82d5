"""A project that is linked under the linker's wrapper, packed, repaired and installed, with no container."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

from .agent_container import record
from .agent_modules import agent_module
from .wheels import NATIVE, compiled, members_of, write_wheel

linking, layout, task = map(agent_module, ["build.linking", "repair.layout", "repair.task"])
RECORDS = agent_module("tasks.repair")
SITE = "/env/lib/python/site-packages/"
# tests/unit/repair/ checks the policy that tebuild sends.
POLICY = {"site_packages": SITE, "system": ["libz.so.1"], "exclude": ["libc.so.6", "ld-linux*"]}
# Python would not do, since it has a libz.so.1 loaded already.
ASK = """
#include <dlfcn.h>
#include <stdio.h>
int main(int, char** argv) {
  while (*++argv) {
    void* library = dlopen(*argv, RTLD_NOW);
    if (!library) return fputs(dlerror(), stderr), 1;
    printf("%u ", ((unsigned (*)())dlsym(library, "answer"))());
  }
}
"""


def find_tool(name):
    return shutil.which(name) or f"/usr/bin/{name}"


def installed_path(member):
    rest = member.partition(".data/")[2]
    scheme, _, rest = rest.partition("/")
    return {"scripts": "/env/bin/" + rest, "data": "/env/" + rest}.get(scheme, SITE + member)


def repair_wheel(wheel, strip=False, policy=None, **keys):
    binaries = [
        {
            "member": name,
            "installed": installed_path(name),
            "is_loadable": True,
            "strip": ["--strip-unneeded"] if strip else [],
            "needless": [],
        }
        for name, contents in members_of(wheel).items()
        if contents.startswith(b"\x7fELF")
    ]
    policy = record(RECORDS.LibraryPolicy, **{**POLICY, **(policy or {})})
    request = record(RECORDS.RepairRequest, binaries=binaries, policy=policy, **keys)
    with tempfile.TemporaryDirectory(dir=wheel.parent) as scratch:
        return task.repair_wheel(request, wheel, Path(scratch))


def answer_of(file, *more):
    """What a program prints, or what `answer` returns in each of the libraries, in one new process."""
    with tempfile.TemporaryDirectory() as folder:
        ask = Path(folder, "ask")
        ask.write_bytes(compiled(ASK, "-Wl,--as-needed"))
        ask.chmod(0o755)
        return subprocess.check_output(
            [ask, file, *more] if ".so" in file.name else [file], text=True, cwd="/"
        ).strip()


def source_of(name, value, calls):
    """A function that adds up its value and those of the functions that it calls. `main` prints that."""
    total = " + ".join([str(value), *(f"3u * {each}()" for each in calls)])
    body = f'printf("%u\\n", {total}); return 0;' if name == "main" else f"return {total};"
    declared = "".join(f"unsigned {each}(void);\n" for each in calls)
    return f"int printf(const char*, ...);\n{declared}int {name}(void) {{ {body} }}\n"


class LinkedProject:
    def __init__(self, folder, patch):
        """`patch` is pytest's monkeypatch, with which the agent's folders are moved into `folder`."""
        self.top = folder
        self.folder, root = folder / "project", folder / "tebuild"
        self.site = root / "site"
        self.folder.mkdir(parents=True)
        self.site.mkdir(parents=True)
        patch.setattr(linking, "ROOT", root)
        patch.setattr(linking, "FOLDER", root / "link")
        patch.setattr(linking, "SETTINGS", root / "link/linker.json")
        patch.setattr(linking.source, "top", lambda: self.folder)
        patch.setattr(layout, "SITE", self.site)
        request = record(linking.BuildRequest, logs_links=True)
        with mock.patch.object(linking, "copy_without_debug_data", return_value={}):
            self.options = linking.set_up(request, find_tool)

    def shell(self, script):
        subprocess.run(script, shell=True, cwd=self.folder, check=True)

    def link(self, output, function, value=0, calls=(), flags="", watched=True):
        """A `function` named main makes a program. In `flags`, {project} is the project's folder."""
        (self.folder / output).parent.mkdir(parents=True, exist_ok=True)
        kind = [] if function == "main" else ["-shared", "-fPIC"]
        flags = shlex.split(flags.replace("{project}", str(self.folder)))
        argv = ["gcc", *(self.options if watched else []), *kind, "-xc", "-", "-xnone", "-o", output, *flags]
        subprocess.run(argv, input=source_of(function, value, calls), text=True, cwd=self.folder, check=True)
        return self.folder / output

    def pack(self, members):
        """`members` maps each one to its file in the project."""
        files = {member: (self.folder / file).read_bytes() for member, file in members.items()}
        self.wheel = write_wheel(self.top, files, tags=NATIVE)

    def repair(self, members, keeps_build=False, **keys):
        """Returns site-packages of an environment that has the repaired wheel, and nothing of the build."""
        self.pack(members)
        if not keeps_build:
            shutil.rmtree(self.folder)
        self.result = repair_wheel(self.wheel, **{"relink": True, "bundle": True, **keys})
        shutil.rmtree(self.folder, ignore_errors=True)
        return self.install()

    def install(self):
        environment = self.top / "env"
        site = environment / "lib/python3.12/site-packages"
        shutil.copytree(self.site, site)
        with zipfile.ZipFile(self.wheel) as archive:
            for member in archive.namelist():
                path = installed_path(member).replace("/python/", "/python3.12/").removeprefix("/env/")
                launcher = f"#!{sys.executable} -IS\nimport sys; sys.path.append({str(site)!r})\n".encode()
                contents = archive.read(member)
                file = environment / path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(launcher + contents if contents.startswith(b"#!python") else contents)
                file.chmod(0o755)
        return site
