"""The agent's compiler wrapper on the host, in front of the real gcc, nvcc and ccache."""

import json
import os
import shutil
import subprocess
import tempfile
import weakref
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from .agent_modules import agent_module
from .engines import HOST, require
from .projects import write_files

server, wrapping = agent_module("compiler.server"), agent_module("build.wrapping")


@cache
def native_programs():
    """A folder that lasts as long as this process."""
    folder = tempfile.TemporaryDirectory()
    wrapping.compile_programs("gcc", Path(folder.name))
    return folder


class Wrapper:
    """One build. Those with one `folder` and another `name` share the project, the cache and the slots."""

    def __init__(self, folder, name="build", **settings):
        programs = {each: shutil.which(each) for each in ("gcc", "g++", "nvcc", "ar", "ccache")}
        require(all(programs.values()), "gcc, g++, nvcc and ccache")
        self.project, self.state = folder / "project", folder / name
        self.project.mkdir(parents=True, exist_ok=True)
        self.state.mkdir()
        for program in wrapping.PROGRAMS:
            (self.state / program).symlink_to(Path(native_programs().name, program))
        wrapping.mark_sizes([programs["gcc"], programs["g++"]], self.state)
        self.env = {
            "PATH": os.environ["PATH"],
            "SOURCE_DATE_EPOCH": "1700000000",
            "TEBUILD_WRAPPER": str(self.state),
        }
        self.config = {
            "programs": programs,
            "aliases": {os.path.realpath(programs[each]): each for each in ("gcc", "g++", "nvcc")},
            "folder": str(self.state),
            "scripts": [],
            "identity": "tests",
            "cuda_target": {"x86_64": "x86_64-linux", "aarch64": "sbsa-linux"}[HOST],
            "paths": {},
            "stores": [],
            "sm": [],
            "ptx": [],
            "force_gencode": False,
            "strip": False,
            "precompile": [],
            "ccache": programs["ccache"],
            "ccache_env": {"CCACHE_DIR": str(folder / "cache")},
            "no_cache": False,
            "slots": str(folder / "slots"),
            "run": name,
            "label": name,
            "jobs": 1,
            "machine_jobs": 1,
            "nvcc_threads": 1,
            "state": str(self.state),
        }
        self.configure(**settings)
        weakref.finalize(self, os.close, server.start(str(self.state), str(self.state / "config.json")))

    def configure(self, **settings):
        self.config.update(settings)
        (self.state / "config.json").write_text(json.dumps(self.config))

    @contextmanager
    def without_cache(self):
        """Compiles are not even written to this build's cache."""
        before = dict(self.config)
        self.configure(no_cache=True, ccache_env={"CCACHE_DIR": str(self.state / "unused cache")})
        yield
        self.configure(**before)

    def write(self, files):
        """None removes a file."""
        for name in (name for name, text in files.items() if text is None):
            (self.project / name).unlink()
        write_files(self.project, {name: text for name, text in files.items() if text is not None})

    def be_slice(self, number, count, owners, threads=None):
        ranks = {name: rank for rank, name in enumerate(owners, 1)}
        share = {"number": number, "slices": count, "owners": owners, "ranks": ranks, "started": 0}
        programs = {"wrapper": [str(self.state / "client")], "emulator": [], "threads": threads or {}}
        (self.state / "share.json").write_text(json.dumps({**share, **programs}))

    def start(self, compiler, *words, cwd=".", **options):
        """Any compiler but the row's three is started as a build would, and left to the loader to divert."""
        is_ours = compiler in ("gcc", "g++", "nvcc")
        argv = [self.state / "client", compiler, compiler, *words] if is_ours else [compiler, *words]
        # A container has this library in /etc/ld.so.preload.
        env = {**self.env, "LD_PRELOAD": str(Path(native_programs().name, "divert"))}
        return subprocess.Popen(argv, cwd=self.project / cwd, env=env, text=True, **options)

    def run(self, *words, code=0, cwd="."):
        process = self.start(*words, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = process.communicate()[0]
        assert process.returncode == code, output
        return output

    def events(self, kind):
        file = self.state / "events.jsonl"
        lines = file.read_text().splitlines() if file.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def compile(self, *words, cwd="."):
        """Returns "hit", "miss", or why the object is not cached."""
        before = len(self.events("compiled"))
        self.run(*words, cwd=cwd)
        (event,) = self.events("compiled")[before:]
        return "hit" if event["hit"] else event["uncached"] or "miss"

    def read(self, name):
        return (self.project / name).read_bytes()
