"""What the agent sees of a build: the variables that it reads, CMake's options and nvcc's targets."""

import shutil
import subprocess

import pytest
from agent.tasks.build import BuildRequest
from support.agent_container import THIS_PYTHON, record
from support.engines import require
from support.projects import write_files

from agent import interpreter, observe, source

# It stands in for torch, of which only these functions are watched.
FRAMEWORK = {
    "torch/__init__.py": "from . import cuda\nOWN_ANSWER = cuda.is_available()",
    "torch/cuda.py": "import os\nos.getenv('OF_A_LIBRARY')\ndef is_available(): return False\nget_device_capability = int",
}


def observed_in(container, files, sm=(), assume_gpu=False):
    """Runs setup.py as setuptools does, and returns the observations and its output."""
    request = record(BuildRequest, **THIS_PYTHON, sm=list(sm), settings={"assume_gpu": assume_gpu})
    interpreter.create_venv(request)
    write_files(interpreter.SITE, FRAMEWORK)
    write_files(source.PROJECT, files)
    observe.start(request)
    run = "import os; exec(open('setup.py').read(), {'__file__': os.path.abspath('setup.py')})"
    output = subprocess.check_output([interpreter.PYTHON, "-c", run], cwd=source.PROJECT, text=True)
    (container / "events").touch()
    return observe.report(request, source.PROJECT, container / "events", None), output


def settings_of(observed):
    return {each["name"]: (each["value"], each["words"], each["place"]) for each in observed["settings"]}


def test_the_projects_own_variables_are_noted_with_what_it_expects(container):
    setup = """\
        import os, torch, helper
        if os.getenv("FORCE_CUDA", "0") == "1": pass
        archs = os.environ.get("P_ARCHS")
        if archs: archs.split(",")
        "IS_SET" in os.environ
        helper.flag("USE_" + "CUDA")
        os.environ.copy()
        if False: os.getenv("NEVER_READ")
        """
    helper = "import os\ndef flag(name):\n    return os.getenv(name, 'OFF').upper() in ('ON', 'YES')"
    observed, _ = observed_in(container, {"setup.py": setup, "helper.py": helper})
    assert settings_of(observed) == {
        "FORCE_CUDA": ("0", ["1"], "setup.py:2"),
        "P_ARCHS": ("", [","], "setup.py:3"),
        "IS_SET": ("", [], "setup.py:5"),
        "USE_CUDA": ("OFF", ["ON", "YES"], "helper.py:3"),
    }


def test_no_secret_is_noted(container, monkeypatch):
    require(shutil.which("cmake"), "cmake")
    monkeypatch.setenv("P_LICENCE", "s3cret-1234")
    monkeypatch.setenv("P_ARCHS", "8.0;9.0a+PTX")
    setup = """
        import contextlib, os, socket, subprocess, urllib.request
        secret = os.environ["P_LICENCE"]
        os.getenv("P_ARCHS"), os.getenv("P_OTHER", secret)
        with socket.socket() as closed, contextlib.suppress(OSError):
            closed.bind(("127.0.0.1", 0))
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(f"http://127.0.0.1:{closed.getsockname()[1]}/a.tgz?licence={secret}")
        subprocess.run(["cmake", "-S.", "-Bbuild", "-DP_KEY=" + secret], check=True)
        """
    lists = 'project(p NONE)\nset(P_KEY "" CACHE STRING "")\nset(P_COPY $ENV{P_LICENCE})'
    observed, _ = observed_in(container, {"setup.py": setup, "CMakeLists.txt": lists})
    values = {name: value for name, (value, _, _) in settings_of(observed).items()}
    assert values == {"P_LICENCE": "?", "P_ARCHS": "8.0;9.0a+PTX", "P_OTHER": "?", "P_KEY": "?"}
    assert observed["addresses"][0].endswith("/a.tgz")
    assert "s3cret" not in str(observed) + (observe.FOLDER / "journal").read_text()


@pytest.mark.parametrize(
    "damage", ["shutil.rmtree(FOLDER)", "open(FOLDER + '/journal', 'a').write('(')", "pass"]
)
def test_a_build_goes_as_it_would_unobserved(container, damage):
    require(shutil.which("cmake"), "cmake")
    setup = f"""
        import os, shutil, subprocess
        FOLDER = {str(observe.FOLDER)!r}
        {damage}
        print(os.getenv("P_UNSET", "default"), "P_UNSET" in os.environ, flush=True)
        subprocess.run(["cmake", "-S.", "-Bfirst"], check=True)
        print(subprocess.check_output(["cmake", "-S.", "-Bread"], text=True).lower().count("trace"))
        try:
            subprocess.run([1])
        except TypeError:
            print("refused")
        """
    observed, output = observed_in(container, {"setup.py": setup, "CMakeLists.txt": "project(p NONE)"})
    assert output.startswith("default False\n") and output.endswith("\n0\nrefused\n")
    assert list(settings_of(observed)) == (["P_UNSET"] if damage == "pass" else [])


@pytest.mark.parametrize(("assume_gpu", "answers"), [(False, "False False 0"), (True, "False True (10, 0)")])
def test_only_the_project_is_told_of_an_assumed_gpu(container, assume_gpu, answers):
    setup = (
        "import torch\nprint(torch.OWN_ANSWER, torch.cuda.is_available(), torch.cuda.get_device_capability())"
    )
    observed, output = observed_in(container, {"setup.py": setup}, ["80", "100a"], assume_gpu)
    assert output.strip() == answers
    assert observed["gpu_questions"]["torch.cuda.is_available"] == "setup.py:2"


def test_cmakes_options_are_noted_though_its_folder_is_removed(container):
    require(shutil.which("cmake"), "cmake")
    setup = """
        import subprocess, tempfile
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["cmake", "-S.", "-B", folder + "/build", "-DGIVEN=ON"], check=True)
            print(subprocess.check_output(["cmake", "-E", "echo", "plain"]))
        """
    lists = """\
        cmake_minimum_required(VERSION 3.18)
        project(p NONE)
        option(GIVEN "" OFF)
        set(DEVICE cpu CACHE STRING "Where it runs")
        set_property(CACHE DEVICE PROPERTY STRINGS cpu cuda)
        if(NOT DEFINED P_ARCHS)
          set(P_ARCHS 80 90)
        endif()
        set(OWN_CUDA OFF)
        if(OWN_CUDA OR "$ENV{P_MODE}" STREQUAL "gpu")
          option(NEVER_SEEN "" OFF)
        endif()
        """
    observed, output = observed_in(container, {"setup.py": setup, "CMakeLists.txt": lists})
    assert output.endswith("b'plain\\n'\n")
    assert settings_of(observed) == {
        "GIVEN": ("ON", [], "CMakeLists.txt:3"),
        "DEVICE": ("cpu", ["cpu", "cuda"], "CMakeLists.txt:4"),
        "P_ARCHS": ("80;90", [], "CMakeLists.txt:6"),
        "P_MODE": ("", ["gpu"], "CMakeLists.txt:10"),
    }


@pytest.mark.parametrize(
    ("options", "gpus"),
    [
        (
            {"-gencode": "arch=compute_90a,code=sm_90a arch=compute_100,code=[sm_100,compute_100]"},
            "90a;100+PTX",
        ),
        ({"-arch": "sm_80"}, "80+PTX"),
        ({"-arch": "compute_80", "-code": "sm_86"}, "86"),
        ({"-arch": "native"}, ""),
    ],
)
def test_the_targets_that_a_project_names(options, gpus):
    assert observe.named_gpus([{"-gencode": "", "-arch": "", "-code": "", **options}]) == gpus
