"""Parts and files from conda-forge, Debian and a Python index, each played by a folder on this machine."""

import base64
import json
import os
import runpy
import shutil
import subprocess

import pytest
from agent.install import fetch, from_conda, from_debian, reach
from agent.tasks.install import FetchWheelRequest, PartRequest, ReachRequest
from support import static_site
from support.agent_container import files_in, installed, record, write_program, write_zip
from support.projects import write_files

from agent import protocol


@pytest.fixture
def site(container, tmp_path):
    with static_site.serve_folder(tmp_path / "site") as server:
        server.folder = tmp_path / "site"
        os.environ["CONDA_CHANNEL_ALIAS"] = server.url
        yield server


@pytest.fixture
def install_from_conda(site, container):
    """The channel has tool 1.0, and tool 2.0, which needs glibc 2.30."""
    packages = {}
    for version, depends in (("1.0", []), ("2.0", ["__glibc >=2.30"])):
        index = {"name": "tool", "version": version, "build": "0", "build_number": 0, "depends": depends}
        files = {"info/index.json": json.dumps(index), "info/files": "version\n", "version": version}
        write_files(container / version, files)
        archive = shutil.make_archive(
            str(site.folder / f"conda-forge/noarch/tool-{version}-0"), "bztar", container / version
        )
        packages[os.path.basename(archive)] = index
    listings = {"noarch/repodata.json": json.dumps({"packages": packages}), "linux-64/repodata.json": "{}"}
    write_files(site.folder / "conda-forge", listings)

    def install(**fields):
        part = record(PartRequest, path=str(container / "part"), conda_platform="linux-64", **fields)
        return from_conda.install(part, {"glibc": "2.36"})

    return install


@pytest.mark.parametrize(
    ("fields", "version"), [({}, "2.0"), ({"glibc": "2.28"}, "1.0"), ({"pins": ["tool=1.0=0"]}, "1.0")]
)
def test_conda_installs_the_newest_that_fits_the_glibc_or_else_the_pin(
    install_from_conda, container, fields, version
):
    assert install_from_conda(specs=["tool"], **fields) == [f"tool={version}=0"]
    assert (container / "part/version").read_text() == version


def test_a_conda_package_that_does_not_exist_is_a_failure_with_its_reason(install_from_conda, capfd):
    with pytest.raises(protocol.Failure, match="installing absent from conda-forge failed"):
        install_from_conda(specs=["absent"])
    assert "absent" in capfd.readouterr().out


def test_condas_own_paths_leave_python_and_gcc_and_the_download_cache_keeps_its_files(tmp_path):
    data, specs = "lib/python3.12/_sysconfigdata_x.py", "lib/gcc/x86_64-conda-linux-gnu/13/specs"
    part = tmp_path / "part"
    files = {data: "build_time_vars = {'CC': 'conda-cc', 'SOABI': 'x'}", specs: f"-a -rpath {part}/lib -b"}
    write_files(tmp_path / "cache", {**files, "lib/libstdc++.so": "", "lib/libstdc++.so.6": ""})
    shutil.copytree(tmp_path / "cache", part, copy_function=os.link)
    from_conda.neutralise_python(part)
    from_conda.neutralise_compiler(part)
    assert {"CC": "gcc", "SOABI": "x"}.items() <= runpy.run_path(str(part / data))["build_time_vars"].items()
    assert (part / specs).read_text().split() == ["-a", "-b"]
    assert files_in(part) == {*files, "lib/libstdc++.so.6"}
    assert {name: (tmp_path / "cache" / name).read_text() for name in files} == files


def test_the_emulator_part_keeps_one_qemu_and_reports_a_version_that_apt_takes(container):
    control = "Package: qemu\nVersion: 1:7.2\nArchitecture: all\nMaintainer: a\nDescription: a\n"
    programs = dict.fromkeys(["usr/bin/qemu-aarch64-static", "usr/bin/qemu-mips-static"], "")
    write_files(container / "qemu", {"DEBIAN/control": control, **programs})
    package = container / "qemu_1%3a7.2_all.deb"
    subprocess.run(["dpkg-deb", "--nocheck", "--build", container / "qemu", package], check=True)
    answers = f'*"--print-uris qemu") echo URL {package.name} 1;; *"download qemu=1:7.2") cp {package} .;;'
    write_program(container / "bin/apt-get", f'case "$*" in {answers} esac')
    os.environ["PATH"] = f"{container}/bin:{os.environ['PATH']}"
    part = record(
        PartRequest, path=str(container / "part"), specs=["qemu"], pins=["qemu=1:7.2"], emulates="aarch64"
    )
    assert from_debian.resolve(part, {}) == from_debian.install(part, {}) == ["qemu=1:7.2"]
    assert files_in(container / "part") == {"usr/bin/qemu-aarch64-static"}


def test_a_prebuilt_wheel_is_chosen_for_the_row_and_not_for_this_machine(site):
    wanted = "p-1-cp39-cp39-manylinux_2_28_aarch64.whl"
    for name in (wanted, wanted.replace("aarch64", "x86_64"), wanted.replace("39", "311")):
        write_zip(site.folder / "p" / name, installed("p", "1", requires=["absent"]))
    row = {"python_version": "3.9", "abi": "cp39", "platforms": ["manylinux_2_28_aarch64"]}
    settings = {"PIP_INDEX_URL": site.url, "PIP_CONFIG_FILE": os.devnull}
    fetch.wheel(record(FetchWheelRequest, requirement="p==1", settings=settings, **row))
    assert files_in(protocol.OUTPUT) == {wanted}


def test_doctor_says_which_source_does_not_answer(site):
    with pytest.raises(protocol.Failure, match="conda-forge's linux-64 does not answer: HTTP Error 404"):
        reach.ask_conda_forge("linux-64")
    write_program(site.folder / "apt-get", "exit 100")
    os.environ["PATH"] = str(site.folder)
    with pytest.raises(protocol.Failure, match="reading Debian's package lists failed"):
        reach.reach(record(ReachRequest, debian=True))


def test_doctor_logs_in_to_a_conda_mirror_as_an_install_does(install_from_conda, site, monkeypatch):
    logins = set()
    monkeypatch.setattr(
        static_site.Handler, "log_message", lambda self, *_: logins.add(self.headers["Authorization"])
    )
    os.environ["CONDA_CHANNEL_ALIAS"] = site.url.replace("//", "//user:p%40ss@")
    install_from_conda(specs=["tool"])
    reach.ask_conda_forge("linux-64")
    assert logins == {"Basic " + base64.b64encode(b"user:p@ss").decode()}
