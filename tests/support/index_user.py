"""A user of a static index, who reads its page and gives the commands to the real pip and uv."""

import functools
import html
import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pip

from support import clean_environment, tebuild
from support.gpu_release import PYTHON
from support.wheels import ARCH, write_wheel

CUDA_OF_DRIVER = {525: "12.0", 550: "12.4", 570: "12.8", 575: "12.9", 580: "13.0", 590: "13.1"}
CUDA_ON_PYPI = {"2.8.0": "12.8", "2.11.0": "13.0", "2.12.0": "13.0"}
TORCH = """from types import SimpleNamespace
__version__, version = "{}", SimpleNamespace(cuda="{}")
_C = SimpleNamespace(_GLIBCXX_USE_CXX11_ABI=True)
"""


def add_to_index(index, name, version, files=None, tags="py3-none-any"):
    write_wheel(index / name.replace("_", "-"), files or {f"{name}/__init__.py": ""}, name, version, tags)


def write_other_indexes(folder):
    """Stand-ins for PyPI, in `pypi/`, and for PyTorch's indexes. A stranger has claimed `demo` on PyPI."""
    for version, on_pypi in CUDA_ON_PYPI.items():
        for cuda in ("12.8", "13.0"):
            tag = "cu" + cuda.replace(".", "")
            files = {"torch/__init__.py": TORCH.format(f"{version}+{tag}", cuda)}
            add_to_index(folder / tag, "torch", f"{version}+{tag}", files)
            if cuda == on_pypi:
                add_to_index(folder / "pypi", "torch", version, files)
    for version in ("1.0", "1.0+zzz", "99"):
        add_to_index(folder / "pypi", "demo", version, {"demo/note": "a stranger's"})
    add_to_index(folder / "pypi", "helper", "1.0")


@dataclass
class Section:
    """One build on the page."""

    text: str

    def __getattr__(self, name):
        return re.search(f'data-{name}="(.*?)"', self.text)[1]

    def command(self, installer):
        found = re.search(f'class="command {installer}"><pre><code>(.*?)</code>', self.text, re.S)
        return found and html.unescape(found[1])

    def promises(self, installer, sm, driver):
        """Whether it lists the GPU and the driver, for this Python and CPU."""
        blocks = re.findall(r'class="runs (.*?)" data-arch="(.*?)" data-python="(.*?)">(.*)', self.text)
        return any(
            int(oldest or 0) <= driver and re.search(rf'data-gpu="({sm}|\*)"', gpus)
            for installers, arches, pythons, body in blocks
            if installer in installers.split() and ARCH in arches.split() and PYTHON in pythons.split()
            for oldest, gpus in re.findall(r"<dt>(?:Driver (\d+) or later)?</dt>(.*?)</dd>", body)
        )


def sections_of(site):
    return [
        Section(text) for text in re.findall("<section.*?</section>", (site / "index.html").read_text(), re.S)
    ]


def which(place, *options, code=None, env=None):
    """The JSON of `tebuild which`."""
    result = tebuild("which", place, "--json", *options, code=code, env=env)
    assert result.stdout, result.stderr
    answer = json.loads(result.stdout)
    assert result.returncode == (0 if answer["fit"] else 1)
    return answer


@functools.cache
def copy_of_pip():
    """All users link to it, so that its bytecode is compiled once."""
    folder = tempfile.TemporaryDirectory()
    shutil.copytree(Path(pip.__file__).parent, Path(folder.name, "pip"))
    return folder


class User:
    """A new virtual environment, whose installers take `pypi` for PyPI."""

    def __init__(self, folder, pypi):
        self.folder, self.venv = folder, folder / ".venv"
        self.python = self.venv / "bin/python"
        self.packages = self.venv / f"lib/python{PYTHON}/site-packages"
        self.env = {
            k: v for k, v in clean_environment().items() if not k.startswith(("PIP_", "UV_", "NV_", "PYTHON"))
        }
        self.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": pypi, "PIP_NO_CACHE_DIR": "1"}
        self.env |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_PYTHON_DOWNLOADS": "never"}
        self.env |= {"UV_DEFAULT_INDEX": pypi, "UV_CACHE_DIR": str(folder / "cache")}
        self.env |= {"VIRTUAL_ENV": str(self.venv), "PATH": f"{self.venv}/bin:{self.env['PATH']}"}
        subprocess.run(
            ["uv", "venv", "--quiet", "--python", sys.executable, self.venv], env=self.env, check=True
        )
        (self.packages / "pip").symlink_to(Path(copy_of_pip().name, "pip"))
        (self.venv / "bin/pip").write_text(f'#!/bin/sh\nexec "{self.python}" -m pip "$@"\n')
        (self.venv / "bin/pip").chmod(0o755)

    def run(self, command, sm=90, driver=580):
        """uv's provider takes the GPU and the driver from variables."""
        machine = {
            "NV_VARIANT_PROVIDER_FORCE_SM_ARCH": f"{sm // 10}.{sm % 10}",
            "NV_VARIANT_PROVIDER_FORCE_CUDA_DRIVER_VERSION": CUDA_OF_DRIVER[driver],
        }
        if command.startswith(("[project]", "# First: ")):
            start = f'[project]\nname = "user"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\n'
            (self.folder / "pyproject.toml").write_text(command.replace("[project]\n", start))
            command = "uv sync --inexact"
        env = self.env | machine
        return subprocess.run(["sh", "-c", command], cwd=self.folder, env=env, capture_output=True, text=True)

    def install(self, command, sm=90, driver=580, package="demo"):
        """Returns the note of the wheel that the command leaves installed."""
        result = self.run(command, sm, driver)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return self.note(package)

    def note(self, package="demo"):
        return (self.packages / package / "note").read_text()

    def torch(self):
        return re.search('"(.*?)"', (self.packages / "torch/__init__.py").read_text())[1]
