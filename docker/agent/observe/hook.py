"""Runs at the start of the build's Python, and notes what the project's own code asks of its surroundings.

It notes variables, questions for a GPU and failed downloads, has CMake write a trace, and saves CMake's and
meson's options before a backend removes them. It imports little, since each of the build's Pythons runs it.
A note that cannot be taken is dropped, so that the build goes on as it would unobserved.
"""

from __future__ import annotations

import contextlib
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
OTHER_CMAKE_MODES = ("-E", "-P", "-h", "--build", "--install", "--open", "--workflow", "--find-package")
CMAKE_QUERIES = (
    "--help",
    "--version",
    "-version",
    "--system-information",
    "--trace",
    "--list",
    "--print",
    "-N",
)
STOP_VARIABLE = "TEBUILD_STOP_WITHOUT_CUDA"
SWITCH_WORDS = "on off true false yes no y n enabled disabled auto cpu cuda gpu nvidia"
GPU_WORDS = "sm compute ptx real virtual native all major"
HARMLESS_WORDS = frozenset(f"{SWITCH_WORDS} {GPU_WORDS}".split())
SEPARATORS = str.maketrans(";,+-_", "     ", ".")
LONGEST_GPU_NUMBER = 3


def without_secret(value: str) -> str:
    """Only a switch's value or a list of GPUs is of use. Any other may be a secret, and becomes "?"."""
    words = [word for word in value.lower().translate(SEPARATORS).split() if word not in HARMLESS_WORDS]
    numbers = [word.rstrip("af") for word in words]
    return value if all(each.isdigit() and len(each) <= LONGEST_GPU_NUMBER for each in numbers) else "?"


def without_credentials(address: str) -> str:
    """Drops the user, the password and the query."""
    scheme, _, rest = address.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


class Observer:
    def __init__(self, folder: str, tops: list[str], assumed_sm: int) -> None:
        self.folder, self.tops, self.assumed_sm = folder, tuple(tops), assumed_sm
        self.noted: set[tuple[str, str]] = set()
        self.serial = 0
        self.watchers: dict[str, Callable[[Any], None]] = {
            "subprocess": self.watch_programs,
            "torch.cuda": self.watch_gpu_questions,
            "urllib.request": self.watch_requests,
        }

    def new_file(self, kind: str) -> str:
        self.serial += 1
        return f"{self.folder}/{kind}-{os.getpid():09}-{self.serial:04}"

    def note(self, kind: str, name: str, value: str, frame: types.FrameType) -> bool:
        """Returns whether the frame is the project's. setuptools runs setup.py as a text with no name."""
        is_projects = False
        with contextlib.suppress(Exception):
            file = os.path.abspath(frame.f_globals["__file__"])
            is_projects = file.startswith(self.tops)
            if is_projects and (kind, name) not in self.noted:
                self.noted.add((kind, name))
                with open(f"{self.folder}/{JOURNAL}", "a") as journal:
                    journal.write(ascii((kind, name, without_secret(value), file, frame.f_lineno)) + "\n")
        return is_projects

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
                address = str(getattr(fullurl, "full_url", fullurl))
                while frame and not self.note("address", without_credentials(address), "", frame):
                    frame = frame.f_back
                raise

        urllib.OpenerDirector.open = opened

    def save_options_after(self, process: Any, kind: str, words: list[str], cwd: str) -> None:
        """The build folder is the current one, or one of the arguments."""
        wait, saved = process.wait, self.new_file(kind)
        folders = [os.path.join(cwd, word.removeprefix("-B")) for word in (".", *words[1:])]

        def waited(*arguments: Any, **options: Any) -> Any:
            status = wait(*arguments, **options)
            for folder in folders:
                with contextlib.suppress(Exception):
                    copy_file(f"{folder}/{OPTION_FILES[kind]}", saved)
            return status

        process.wait = waited

    def trace_options(self, output: object) -> list[str]:
        """CMake announces a trace, so it gets none if its caller reads its output."""
        if output not in (None, sys.stdout, sys.stderr) or not os.access(self.folder, os.W_OK):
            return []
        return ["--trace-format=json-v1", f"--trace-redirect={self.new_file('trace')}"]

    def watch_programs(self, subprocess: Any) -> None:
        start = subprocess.Popen.__init__

        @functools.wraps(start)
        def popen(process: Any, args: Any, *more: Any, **options: Any) -> None:
            kind = ""
            with contextlib.suppress(Exception):
                if isinstance(args, (list, tuple)) and not more and not options.get("shell"):
                    words = [os.fsdecode(word) for word in args]
                    cwd = os.path.abspath(os.fsdecode(options.get("cwd") or "."))
                    stop_without_cuda(words, cwd)
                    kind = configured_by(words)
            if kind == "cmake":
                args = [*args, *self.trace_options(options.get("stdout"))]
            start(process, args, *more, **options)
            if kind:
                self.save_options_after(process, kind, words, cwd)

        subprocess.Popen.__init__ = popen

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """As a finder of `sys.meta_path`, it has each module of `watchers` watched once that has run."""
        spec = PathFinder.find_spec(name, path) if name in self.watchers else None
        if spec and spec.loader:
            run = spec.loader.exec_module

            def exec_module(module: types.ModuleType) -> None:
                run(module)
                if module.__name__ == name:  # the loader of a zip file has many modules
                    with contextlib.suppress(Exception):
                        self.watchers[name](module)

            vars(spec.loader)["exec_module"] = exec_module
        return spec

    def install(self) -> None:
        self.watch_variables()
        for name in self.watchers.keys() & sys.modules.keys():
            self.watchers[name](sys.modules[name])
        sys.meta_path.insert(0, self)


def copy_file(source: str, destination: str) -> None:
    with open(source, "rb") as old, open(destination, "wb") as new:
        new.write(old.read())


def configured_by(words: list[str]) -> str:
    """Returns "cmake" or "meson" if the command configures a build, and else ""."""
    program = os.path.basename(words[0])
    if program == "meson":
        return program if "setup" in words else ""
    is_query = len(words) == 1 or any(word.startswith(CMAKE_QUERIES) for word in words)
    return program if program == "cmake" and not is_query and not set(words) & set(OTHER_CMAKE_MODES) else ""


def stop_without_cuda(words: list[str], cwd: str) -> None:
    """Saves `init` the time of a build that can have no kernels."""
    if os.path.basename(words[0]) != "cmake" or "--build" not in words or STOP_VARIABLE not in os.environ:
        return
    with open(os.path.join(cwd, words[words.index("--build") + 1], OPTION_FILES["cmake"]), "rb") as cache:
        if not any(line.startswith((b"CMAKE_CUDA_COMPILER:", b"CUDA_NVCC_EXECUTABLE:")) for line in cache):
            raise SystemExit("error: CMake was configured without CUDA")


def start(folder: str, tops: list[str], assumed_sm: int) -> None:
    """A virtual environment reads its .pth files twice."""
    if not any(type(finder).__name__ == Observer.__name__ for finder in sys.meta_path):
        Observer(folder, tops, assumed_sm).install()
