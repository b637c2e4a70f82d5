"""The calls of a project's PEP 517 backend."""

import pytest
from agent.build import temporary_names
from agent.build.backend import Backend
from agent.protocol import Failure, Refusal
from agent.tasks.build import BuildRequest
from support.agent_container import THIS_PYTHON, installed, record
from support.projects import write_files

from agent import interpreter

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n'
BACKEND = """
import os, pathlib, tempfile

def get_requires_for_build_wheel(config_settings):
    print("asked for requirements")
    return ["Has.It>=1", "lacks-it[extra]==2"]

def prepare_metadata_for_build_wheel(folder, config_settings):
    os.mkdir(f"{folder}/p.dist-info")
    pathlib.Path(folder, "p.dist-info/METADATA").write_text("Name: p\\nVersion: 1.2+cu13\\n")
    return "p.dist-info"

def build_wheel(folder, config_settings, metadata_directory):
    if "fail" in config_settings:
        raise SystemExit(3)
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        pathlib.Path(folder, "p.whl").write_text(f"{scratch} {list(os.environ)}")
    return "p.whl"
"""


def backend_for(folder, **settings):
    request = record(
        BuildRequest, **THIS_PYTHON, distribution="wheel", settings={"config_settings": settings}
    )
    interpreter.create_venv(request)
    write_files(folder / "project", {"pyproject.toml": PYPROJECT, "own.py": BACKEND})
    return Backend(request, folder / "project")


def test_the_version_comes_from_the_backends_metadata(container):
    assert backend_for(container).version() == "1.2+cu13"


def test_temporary_names_repeat_in_the_backend_but_not_in_its_children(container):
    backend = backend_for(container)
    temporary_names.install()
    first, second = (backend.build(container / name).read_text() for name in ("first", "second"))
    assert first == second and temporary_names.VARIABLE not in first


def test_a_failure_names_the_absent_requirements_and_stays_last_in_the_log(container, capfd):
    backend = backend_for(container, fail="yes")
    write_files(interpreter.SITE, installed("has_it", "1"))
    with pytest.raises(Failure) as failure:
        backend.build(container / "dist")
    assert failure.value.report["status"] == 3
    assert failure.value.report["missing_requirements"] == ["lacks-it[extra]==2"]
    assert "asked for requirements" not in capfd.readouterr().out


@pytest.mark.parametrize("files", [{}, {"pyproject.toml": "[broken"}, {"pyproject.toml": "[build-system]"}])
def test_a_folder_that_is_no_project_is_refused(tmp_path, files):
    write_files(tmp_path, files)
    with pytest.raises(Refusal) as refusal:
        Backend(record(BuildRequest), tmp_path)
    assert "`directory`" in refusal.value.report["fix"]
