"""The agent's compiler wrapper on the host, in front of the real gcc, nvcc and ccache."""

import json
import os
import shutil
import subprocess
import sys

from . import ROOT
from .engines import HOST, require
from .projects import write_files

AGENT = ROOT / "docker/agent"
START = f"import sys; sys.path.append({str(AGENT)!r}); from compiler.wrapper import main; sys.exit(main(sys.argv[1:]))"


class Wrapper:
    """One build. Those with one `folder` and another `name` share the project, the cache and the slots."""

    def __init__(self, folder, name="build", **settings):
        programs = {each: shutil.which(each) for each in ("gcc", "g++", "nvcc", "ar", "ccache")}
        require(all(programs.values()), "gcc, g++, nvcc and ccache")
        self.project, self.state = folder / "project", folder / name
        self.bytecode = folder.parent / "bytecode"
        self.project.mkdir(parents=True, exist_ok=True)
        self.state.mkdir()
        self.env = {"PATH": os.environ["PATH"], "SOURCE_DATE_EPOCH": "1700000000"}
        self.config = {
            "programs": programs,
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

    def configure(self, **settings):
        self.config.update(settings)
        (self.state / "config.json").write_text(json.dumps(self.config))

    def write(self, files):
        """None removes a file."""
        for name in (name for name, text in files.items() if text is None):
            (self.project / name).unlink()
        write_files(self.project, {name: text for name, text in files.items() if text is not None})

    def command(self):
        python = [sys.executable, "-I", "-S", "-X", f"pycache_prefix={self.bytecode}"]
        return [*python, "-c", START, str(self.state / "config.json")]

    def be_slice(self, number, count, owners):
        share = {"number": number, "slices": count, "owners": owners, "order": list(owners), "started": 0}
        programs = {"wrapper": self.command(), "emulator": []}
        (self.state / "share.json").write_text(json.dumps({**share, **programs}))

    def start(self, *words, cwd=".", **options):
        argv = [*self.command(), *words]
        return subprocess.Popen(argv, cwd=self.project / cwd, env=self.env, text=True, **options)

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
        self.run(*words, cwd=cwd)
        event = self.events("compiled")[-1]
        return "hit" if event["hit"] else event["uncached"] or "miss"

    def read(self, name):
        return (self.project / name).read_bytes()
