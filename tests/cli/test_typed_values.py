"""A value has one reading and one place, whichever key or framework it belongs to."""

import json

import pytest
from support import tebuild
from support.projects import commit_all, write_files
from support.release_files import column, findings, only_finding, rows, write


@pytest.mark.parametrize(
    "first, second",
    [
        ("cuda_components: [cutlass]", "package: cutlass"),
        ("system_packages: [A B]", "asset: A B"),
        ("env: {A: '{platform_tag}'}", "asset: '{platform_tag}'"),
    ],
)
def test_a_finding_points_at_its_own_value_though_another_has_the_same_text(tmp_path, first, second):
    for lines in ([first, second], [second, first]):
        text = "matrix: {cuda: 13.0}\nwheels:\n  ext:\n    test: {imports: [m]}\n" + "".join(
            f"    {line}\n" for line in lines
        )
        assert only_finding(tmp_path, text)["line"] == 5 + lines.index(first)


def test_a_finding_points_at_the_override_that_set_the_value(tmp_path):
    text = """
    matrix: {cuda: [12.6, 13.0]}
    wheels:
      ext:
        local_version: "{cuda_tag}"
        test: {imports: [m]}
        compress: default
        overrides:
          - {when: {cuda: 12}, compress: size}
    """
    assert only_finding(tmp_path, text)["line"] == 8


def file_for(framework, values, wheel=None, **sections):
    recipe = {"framework": framework, "local_version": f"x{{{framework}_minor}}", "test": {"imports": ["m"]}}
    return {
        "matrix": {"python": "3.12", framework: values},
        "wheels": {"ext": recipe | (wheel or {})},
        **sections,
    }


@pytest.mark.parametrize("framework, version", [("torch", "2.11"), ("jax", "0.12")])
class TestEveryFramework:
    @pytest.mark.parametrize("spelling", ["{}.0", "v{}", "=={}.0"])
    def test_a_condition_takes_every_spelling(self, tmp_path, framework, version, spelling):
        file = file_for(framework, version, {"when": {framework: spelling.format(version)}})
        assert findings(tmp_path, file) == []
        assert len(rows(tmp_path, file, "--only", f"{framework}={spelling.format(version)}")) == 1

    def test_its_values_have_one_spelling(self, tmp_path, framework, version):
        file = file_for(framework, [f"v{version}.0", "none"], {"when": {framework: "*"}})
        assert column(rows(tmp_path, file), framework) == [f"{version}.0"]
        assert only_finding(tmp_path, file_for(framework, "newest"))["rule"] == "bad-value"

    def test_its_placeholders_serve_derived_keys(self, tmp_path, framework, version):
        file = file_for(framework, f"{version}.0", derive={"series": f"{{{framework}_minor}}"})
        assert column(rows(tmp_path, file), "series") == [version]

    def test_a_wheel_cannot_be_shared_by_another_framework(self, tmp_path, framework, version):
        other = "jax" if framework == "torch" else "torch"
        found = only_finding(tmp_path, file_for(framework, version, {"shared_by": [other]}))
        assert (found["rule"], found["severity"]) == ("bad-value", "error")

    def test_a_warning_speaks_of_that_framework(self, tmp_path, framework, version):
        file = file_for(framework, version, {"local_version": "{cuda_tag}"})
        file["matrix"] |= {
            "cuda": ["12.8", "13.0"],
            "arch": ["x86_64", "aarch64"],
            "exclude": [{"cuda": "13.0", "arch": "aarch64"}],
        }
        found = only_finding(tmp_path, file)
        assert found["rule"] == "one-arch" and f"{framework} {version}" in found["message"]


def test_the_key_of_a_framework_that_no_wheel_names_is_the_users_own(tmp_path):
    assert column(rows(tmp_path, "matrix: {jax: [newest, none]}"), "jax") == ["newest", "none"]


@pytest.mark.parametrize(
    "name, text, is_fixed",
    [
        ("pyproject.toml", '[tool.scikit-build]\nwheel.py-api = "cp312"', True),
        (
            "pyproject.toml",
            '[[tool.scikit-build.overrides]]\nif.platform-system = "win32"\nwheel.py-api = "cp312"',
            False,
        ),
        ("pyproject.toml", '[tool.other]\nnote = """\npy-api = "cp312"\n"""', False),
        ("setup.cfg", "[bdist_wheel]\r\npy-limited-api: cp312\r\n", True),
        ("setup.cfg", "[other]\npy_limited_api = cp312\n", False),
        ("setup.py", 'setup(options={"bdist_wheel": {"py_limited_api": "cp312"}})', True),
        ("setup.py", 'setup(options={"bdist_wheel": {"py_limited_api": "cp312"}} if WINDOWS else {})', False),
    ],
)
def test_only_a_tag_that_is_certain_makes_a_wheel_unshared(tmp_path, name, text, is_fixed):
    (tmp_path / name).write_bytes(text.encode())
    found = findings(tmp_path, "matrix: {python: [3.12, 3.13]}\nwheels: {ext: {test: {imports: [m]}}}")
    assert column(found, "rule") == ["unshared-wheel"] * is_fixed


def test_a_checkout_with_an_old_pkg_info_is_a_checkout(tmp_path):
    write_files(tmp_path, {"setup.py": "", "PKG-INFO": "Name: p\nVersion: 0.9\n"})
    write(
        tmp_path, "matrix: {python: 3.12}\nproject: {name: p}\nwheels: {ext: {checkout_env: {CHECKOUT: 1}}}"
    )

    def plan(*options, code=0):
        return tebuild("wheel", "--dry-run", "--json", *options, cwd=tmp_path, code=code).stdout

    assert "CHECKOUT=1" not in plan() and "p-0.9-" in plan()
    plan("--expect-version=1.0", code=1)
    commit_all(tmp_path)
    [target] = json.loads(plan("--expect-version=1.0"))["targets"]
    assert "CHECKOUT=1" in target["env"] and target["asset"].startswith("p-1.0-")


@pytest.mark.parametrize(
    "recipe",
    [
        {"prebuilt": "numpy>=banana"},
        {"source": "pypi:numpy==banana"},
        {"cuda_components": ["cudnn>=banana"]},
        {"package": "a b!"},
        {"local_version": "a b!"},
        {"build_requires": ["x=={version}; python_version < 3.12"]},
        {"requires": ["x=={version},>=banana"]},
    ],
    ids=str,
)
def test_validate_judges_a_text_by_its_type(tmp_path, recipe):
    file = {"matrix": {"cuda": "13.0"}, "wheels": {"ext": {"test": {"imports": ["m"]}, **recipe}}}
    assert only_finding(tmp_path, file)["rule"] == "cannot-build"
