"""What the smoke test finds out about wheels and installed packages, with no container."""

import re

from support import ROOT
from support.agent_modules import agent_module
from support.projects import write_files
from support.wheels import write_wheel

distributions = agent_module("distributions")
first_use = agent_module("test.first_use")
wheel_code = agent_module("wheel_code")


def install(site, name, files=(), requires=()):
    info = f"{name}-1.0.dist-info"
    metadata = "".join(f"Requires-Dist: {line}\n" for line in requires)
    record = "".join(f"{file},,\n" for file in files)
    write_files(site, {**dict.fromkeys(files, ""), f"{info}/METADATA": metadata, f"{info}/RECORD": record})


def test_modules_and_binaries_are_installed_by_the_same_rule():
    cases = re.findall(
        r'\{"(p[^"]*\.so)", "([^"]+)"\}', (ROOT / "tests/unit/wheel/layout_test.cpp").read_text()
    )
    assert len(cases) == 6
    assert [(member, wheel_code.site_path(member)) for member, _ in cases] == cases


def test_only_what_can_be_imported_is_a_module(tmp_path):
    members = [
        "p/__init__.py",
        "p/_c.cpython-312-x86_64-linux-gnu.so",
        "p-1.0.data/purelib/q.py",
        "p-1.0.data/scripts/tool.py",
        "p/not-a-name.py",
        "p/data.txt",
    ]
    assert wheel_code.modules_of(write_wheel(tmp_path, dict.fromkeys(members, ""))) == {"p", "p._c", "q"}


def test_a_needed_wheel_counts_as_imported_by_a_statement_or_at_run_time(tmp_path):
    wheel = write_wheel(tmp_path, {"p/__init__.py": "def later():\n    from lazy import x\n"})
    modules = {"lazy": {"lazy"}, "dynamic": {"dyn", "dyn.a"}, "unused": {"unused"}, "p": {"p"}}
    added = {"p": ["p", "dyn.a"], "torch": ["unused"]}
    assert first_use.imported_packages("p", wheel, modules, added) == ["lazy", "dynamic"]


def test_another_copy_of_a_package_is_named_once(tmp_path):
    files = {
        "p": "/old/p/__init__.py",
        "p.a": "/old/p/a.py",
        "q": f"{tmp_path}/q.py",
        "other": "/old/other.py",
    }
    assert first_use.other_copies({"p", "p.a", "q"}, files, tmp_path) == {"p": "/old/p/__init__.py"}


def test_requirements_are_followed_through_extras_and_the_targets_markers(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(distributions.sys.path))
    install(
        tmp_path,
        "p",
        requires=["Mid.dle[gpu]", "arm; platform_machine == 'aarch64'", "docs; extra == 'docs'"],
    )
    install(tmp_path, "mid_dle", requires=["leaf; extra == 'gpu'", "p", "not a requirement"])
    for name in ("leaf", "arm", "docs"):
        install(tmp_path, name)
    assert distributions.required_by(["p"], tmp_path, "x86_64") == {"p": ["leaf", "mid-dle", "p"]}
    assert "arm" in distributions.required_by(["p"], tmp_path, "aarch64")["p"]


def test_a_library_belongs_to_its_package_also_through_a_link(tmp_path):
    site, part = tmp_path / "site", tmp_path / "part"
    install(site, "p", ["p/libq.so.1"])
    install(part, "nvidia_q", ["nvidia/libq.so.1", "nvidia/q.h"])
    (site / "nvidia").symlink_to(part / "nvidia")
    libraries = distributions.Libraries(site, [part])
    assert libraries.by_name == {"libq.so.1": [f"{site}/p/libq.so.1", f"{site}/nvidia/libq.so.1"]}
    assert libraries.owner_of(f"{site}/nvidia/libq.so.1").name == "nvidia-q"


def test_an_images_copy_is_hidden_without_the_folders_that_it_shares(tmp_path):
    install(tmp_path / "site", "p", ["p/__init__.py", "old_name/a.py", "shared/p.py"])
    install(tmp_path / "site", "other", ["shared/other.py"])
    wheel = write_wheel(tmp_path, {"p/__init__.py": ""})
    assert distributions.copies_in(tmp_path / "site", [wheel]) == {"p", "old_name", "p-1.0.dist-info"}
