"""verify's rules in a real build."""

from support.projects import only, tiny_project, wheels_in


def test_a_module_with_an_undefined_symbol_is_refused_unless_that_is_waived(podman, tmp_path):
    file = tiny_project(tmp_path / "project", {"answer.c": ""})
    options = ("--out", tmp_path / "out", "--no-smoke-test")
    assert "needs answer, which no library" in podman.tebuild("wheel", file, *options, code=1).stderr
    assert wheels_in(tmp_path / "out") == []
    outcome = only(podman.wheel(file, *options, "--waive", "undefined-symbol"))
    assert outcome["manifest"]["checks"][0]["detail"].endswith("waived: undefined-symbol")
