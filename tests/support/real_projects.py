"""The projects in matrices/, as the release tests and the benchmarks build them."""

import json

import yaml

from . import ROOT
from .engines import HOST
from .projects import write_files

EXAMPLE = ROOT / "examples/tebuild.yaml"
TRANSFORMER_ENGINE_VERSION = "2.20.2"
FLASH_ATTN_KINDS = ("fwd", "fwd_split", "bwd")  # it has 24 GPU files of each
FLASH_ATTN_SAMPLE = [f"flash_{kind}_hdim64_fp16_sm80.cu" for kind in FLASH_ATTN_KINDS]
# setup.py is run up to its call of setup(), which leaves its functions and settings at hand.
LOAD_SETUP = """
import setuptools, sys
class Reached(Exception): pass
def stop(**_): raise Reached
real_setup, setuptools.setup = setuptools.setup, stop
project = {"__name__": "__main__", "__file__": "/project/setup.py"}
try:
    exec(compile(open("setup.py").read(), "setup.py", "exec"), project)
except Reached:
    pass
"""


def transformer_engine(arch):
    source = f"--source=pypi:transformer_engine_torch=={TRANSFORMER_ENGINE_VERSION}"
    return [
        ROOT / "matrices/transformer-engine.yaml",
        source,
        "--prebuilt=core",
        "--prebuilt=meta",
        "--wheel=torch",
        "--only=cuda=13",
        f"--only=arch={arch}",
    ]


def flash_attn_sample(folder, sm):
    """Writes a release file that builds only one of flash-attn's files of each kind."""
    keep_only_sample = f'/{"|".join(FLASH_ATTN_SAMPLE)}/b; /^ *"csrc.flash_attn.*[.](cu|cpp)",/d'
    release = yaml.safe_load((ROOT / "matrices/flash-attn.yaml").read_text())
    release["matrix"] |= {"arch": HOST, "sm": sm}
    release["wheels"]["torch"]["before_build"] = ["sed", "-E", "-i", keep_only_sample, "setup.py"]
    release["wheels"]["torch"]["waive"] = ["empty-module"]
    write_files(folder, {"tebuild.yaml": json.dumps(release)})
    return folder / "tebuild.yaml"


def for_sm_100(name, arch):
    return [ROOT / f"matrices/{name}.yaml", "--set=sm=100", f"--only=arch={arch}"]


def url_that_setup_asks_for(engine, *selection):
    """The project's own `get_wheel_url()`, in the row's container."""
    script = LOAD_SETUP + "print(project['get_wheel_url']()[0])"
    return engine.tebuild(
        "shell", *selection, f"--run-arg=--env=SCRIPT={script}", "-c", 'python -c "$SCRIPT"'
    ).stdout.split()[-1]
