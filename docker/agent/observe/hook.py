"""Runs at the start of the build's Python, and notes what the project's own code asks of its surroundings.

It notes variables, questions for a GPU and failed downloads, has CMake write a trace, and saves CMake's and
meson's options before a backend removes them. It imports little, since each of the build's Pythons runs it.
"""

from __future__ import annotations

import atexit
import functools
import os
import sys
import types
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

JOURNAL = "journal"  # each line is the repr() of a kind, a name, a value, a file and a line
OPTION_FILES = {"cmake": "CMakeCache.txt", "meson": "meson-info/intro-buildoptions.json"}
DEEPEST_BUILD_FOLDER = 3
OTHER_CMAKE_MODES = ("-E", "-P", "-h", "--build", "--install", "--open", "--workflow", "--find-package")
CMAKE_QUERIES = ("--help", "--version", "-version", "--system-information", "--trace", "--list-presets")
STOP_VARIABLE = "TEBUILD_STOP_WITHOUT_CUDA"


class Observer:
    def __init__(self, folder: str, tops: list[str], assumed_sm: int) -> None:
        self.folder, self.tops, self.assumed_sm = folder, tuple(tops), assumed_sm
        self.noted: set[tuple[str, str]] = set()
        self.serial = 0
        self.watchers: dict[str, Callable[[Any], None]] = {
            "shutil": self.watch_removals,
            "subprocess": self.watch_programs,
            "torch.cuda": self.watch_gpu_questions,
            "urllib.request": self.watch_requests,
        }

    def new_file(self, kind: str) -> str:
        self.serial += 1
        return f"{self.folder}/{kind}-{os.getpid():09}-{self.serial:04}"

    def note(self, kind: str, name: str, value: str, frame: types.FrameType) -> bool:
        """Returns whether the frame is the project's. setuptools runs setup.py as a text with no name."""
        file = frame.f_globals.get("__file__")
        if not isinstance(file, str) or not os.path.abspath(file).startswith(self.tops):
            return False
        if (kind, name) not in self.noted:
            self.noted.add((kind, name))
            with open(f"{self.folder}/{JOURNAL}", "a") as journal:
                journal.write(ascii((kind, name, value, os.path.abspath(file), frame.f_lineno)) + "\n")
        return True

    def watch_variables(self) -> None:
        environ: Any = type(os.environ)
        read = environ.__getitem__

        def get_item(variables: Any, name: Any) -> Any:
            frame, default = sys._getframe(1), None
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                frame, default = frame.f_back, frame.f_locals.get("default", default)
            try:
                value = read(variables, name)
            except KeyError:
                text = str(default) if isinstance(default, (str, int)) else ""
                self.note("unset", os.fsdecode(name), text, frame)
                raise
            self.note("set", os.fsdecode(name), os.fsdecode(value), frame)
            return value

        environ.__getitem__ = get_item

    def watch_gpu_questions(self, cuda: Any) -> None:
        major, minor = divmod(self.assumed_sm, 10)
        name = f"NVIDIA sm_{self.assumed_sm}"
        answers = {
            "is_available": True,
            "device_count": 1,
            "current_device": 0,
            "get_device_capability": (major, minor),
            "get_device_name": name,
            "get_device_properties": types.SimpleNamespace(major=major, minor=minor, name=name),
        }

        def watched(question: str, ask: Any) -> Any:
            @functools.wraps(ask)
            def answer(*arguments: Any, **options: Any) -> Any:
                is_projects = self.note("gpu", f"{cuda.__name__}.{question}", "", sys._getframe(1))
                return answers[question] if is_projects and self.assumed_sm else ask(*arguments, **options)

            return answer

        for question in answers.keys() & vars(cuda).keys():
            setattr(cuda, question, watched(question, getattr(cuda, question)))

    def watch_requests(self, urllib: Any) -> None:
        fetch = urllib.OpenerDirector.open

        @functools.wraps(fetch)
        def opened(opener: Any, fullurl: Any, *more: Any, **options: Any) -> Any:
            try:
                return fetch(opener, fullurl, *more, **options)
            except OSError:
                frame: types.FrameType | None = sys._getframe(1)
                while frame and not self.note("address", getattr(fullurl, "full_url", fullurl), "", frame):
                    frame = frame.f_back
                raise

        urllib.OpenerDirector.open = opened

    def save_options(self, top: str) -> None:
        import glob
        import shutil

        for kind, name in OPTION_FILES.items():
            for depth in range(DEEPEST_BUILD_FOLDER + 1):
                for file in glob.glob(f"{glob.escape(top)}/{'*/' * depth}{name}"):
                    shutil.copyfile(file, self.new_file(kind))

    def watch_removals(self, shutil: Any) -> None:
        remove = shutil.rmtree

        @functools.wraps(remove)
        def rmtree(path: Any, *more: Any, **options: Any) -> Any:
            if self.serial:
                self.save_options(os.fsdecode(path))
            return remove(path, *more, **options)

        shutil.rmtree = rmtree

    def observed_command(self, words: list[str], cwd: str) -> list[str]:
        """Returns the arguments to add."""
        program = os.path.basename(words[0])
        if program == "cmake" and "--build" in words[1:-1] and STOP_VARIABLE in os.environ:
            cache = os.path.join(cwd, words[words.index("--build") + 1], OPTION_FILES["cmake"])
            if os.path.exists(cache) and not has_cuda(cache):
                raise SystemExit("error: CMake was configured without CUDA")
        is_query = len(words) == 1 or any(word.startswith(CMAKE_QUERIES) for word in words)
        configures = program == "cmake" and not is_query and not set(words) & set(OTHER_CMAKE_MODES)
        if not configures and (program != "meson" or "setup" not in words):
            return []
        if not self.serial:
            atexit.register(self.save_options, os.getcwd())
        trace = self.new_file("trace")
        return ["--trace-format=json-v1", f"--trace-redirect={trace}"] if configures else []

    def watch_programs(self, subprocess: Any) -> None:
        start = subprocess.Popen.__init__

        @functools.wraps(start)
        def popen(process: Any, args: Any, *more: Any, **options: Any) -> None:
            if isinstance(args, (list, tuple)) and args and not options.get("shell"):
                cwd = os.fsdecode(options.get("cwd") or ".")
                if added := self.observed_command([os.fsdecode(word) for word in args], cwd):
                    args = [*args, *added]
            start(process, args, *more, **options)

        subprocess.Popen.__init__ = popen

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """As a finder of `sys.meta_path`, it has each module of `watchers` watched once that has run."""
        spec = PathFinder.find_spec(name, path) if name in self.watchers else None
        if spec and spec.loader:
            run = spec.loader.exec_module

            def exec_module(module: types.ModuleType) -> None:
                run(module)
                self.watchers[name](module)

            vars(spec.loader)["exec_module"] = exec_module
        return spec

    def install(self) -> None:
        self.watch_variables()
        for name in self.watchers.keys() & sys.modules.keys():
            self.watchers[name](sys.modules[name])
        sys.meta_path.insert(0, self)


def has_cuda(cache: str) -> bool:
    with open(cache, "rb") as file:
        return any(line.startswith((b"CMAKE_CUDA_COMPILER:", b"CUDA_NVCC_EXECUTABLE:")) for line in file)


def start(folder: str, tops: list[str], assumed_sm: int) -> None:
    """A virtual environment reads its .pth files twice."""
    if not any(type(finder).__name__ == Observer.__name__ for finder in sys.meta_path):
        Observer(folder, tops, assumed_sm).install()
