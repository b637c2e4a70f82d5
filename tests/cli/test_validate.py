import pytest
from support import ROOT, tebuild
from support.release_files import column, findings, only_finding, write

SHIPPED = sorted([*ROOT.glob("matrices/*.yaml"), *ROOT.glob("examples/**/tebuild.yaml")])
TESTED = "test: {imports: [demo]}"


def test_the_shipped_files_have_no_findings():
    assert len(SHIPPED) >= 2
    assert tebuild("validate", "--strict", *SHIPPED).stdout == ""


def test_all_findings_come_at_once_with_place_source_rule_and_fix(tmp_path):
    write(
        tmp_path,
        """
        matrix:
          pyhton: [3.12]
          torch: [2.8.0]
          cuda: [13.0]
          cuda: [12.8]
        requires: []
        require: [{cuda: 12}]
        """,
    )
    lines = tebuild("validate", cwd=tmp_path, code=1).stdout.splitlines()
    assert lines[:3] == [
        'tebuild.yaml:2:3: error: unknown key "pyhton" [misspelt-key]',
        "    2 |   pyhton: [3.12]",
        "      |   ^",
    ]
    assert lines[3].startswith('  fix: did you mean "python"?')
    assert [line.split()[-1] for line in lines[4::4]] == [
        "[unpublished-torch]",
        "[duplicate-key]",
        "[unknown-key]",
        "[unmet-require]",
    ]


def test_strict_annotations_and_several_files(tmp_path):
    write(tmp_path, "matrix: {torch: 9.0.0}", "new.yaml")
    write(tmp_path, 'matrix: {arch: "a\\n::stop-commands::b"}', "bad.yaml")
    assert "new.yaml:1:17: warning: " in tebuild("validate", "new.yaml", cwd=tmp_path).stdout
    tebuild("validate", "--strict", "new.yaml", cwd=tmp_path, code=1)
    result = tebuild(
        "validate", "--format", "github", "gone.yaml", "bad.yaml", "new.yaml", cwd=tmp_path, code=1
    )
    assert [line.split("::")[1] for line in result.stdout.splitlines()] == [
        "error file=gone.yaml,title=unreadable",
        "error file=bad.yaml,line=1,col=16,title=bad-value",
        "warning file=new.yaml,line=1,col=17,title=unknown-version",
    ]


@pytest.mark.parametrize(
    "values, rule, exists",
    [
        ("torch: 2.8, cuda: 13.0", "unpublished-torch", "CUDA 12.6, 12.8 and 12.9"),
        ("torch: 2.9, python: 3.9", "unpublished-torch", "Python 3.10, 3.11"),
        ("torch: 2.8.0, cuda: 12.8, arch: aarch64", "unpublished-torch", "exists for CUDA 12.9;"),
        ("torch: 2.12.1, python: 3.13t", "unpublished-torch", "3.13, 3.14 and 3.14t"),
        ("torch: 2.5.1, python: 3.13, arch: aarch64", "unpublished-torch", "3.11 and 3.12"),
        ("torch: 2.1, python: 3.12", "unpublished-torch", "3.10 and 3.11"),
        ("torch: 2.9.0, cxx11_abi: false", "unpublished-torch", "cxx11_abi true"),
        ("torch: 2.6.0, cuda: 12.4, cxx11_abi: true", "unpublished-torch", "cxx11_abi false"),
        ("sm: 100, cuda: 12.6", "unsupported-sm", "sm 100 is in CUDA 12.8"),
        ("sm: 70, cuda: 13.0", "unsupported-sm", "CUDA 13.0 has 75, 80"),
        ("sm: 100f, cuda: 12.8.1", "unsupported-sm", "sm 100f is in CUDA 12.9"),
        ("cuda: 12.7", "unknown-cuda", "12.6, 12.8"),
        ("cuda: 13", "unknown-cuda", "13.0"),
    ],
)
def test_what_does_not_exist_is_an_error_that_says_what_does(tmp_path, values, rule, exists):
    found = only_finding(tmp_path, f"tuples: [{{{values}}}]")
    assert (found["severity"], found["rule"]) == ("error", rule)
    assert exists in found["fix"]
    tebuild("matrix", tmp_path / "tebuild.yaml")


@pytest.mark.parametrize(
    "values",
    [
        "python: 3.13t, torch: 2.12.0, cuda: 13.0.2, arch: aarch64, sm: '90;100a;120f', cxx11_abi: true",
        "python: 3.15t, torch: 2.16.0, cuda: 13.2",
        "python: 3.12, torch: 2.6, cuda: 12.4, arch: x86_64, cxx11_abi: false",
        "python: 3.9, torch: 2.8.0, cuda: cpu, arch: aarch64",
        "torch: 2.8.0a0, cuda: 13.0",
        "torch: 2.8.0, cuda: 13.0, image: 'nvcr.io/nvidia/pytorch:25.08-py3'",
        "python: 3.12, cuda: 13.1, march: native, cudnn: 9",
    ],
)
def test_what_exists_has_no_findings(tmp_path, values):
    assert findings(tmp_path, f"tuples: [{{{values}}}]") == []


@pytest.mark.parametrize(
    "values",
    [
        "torch: 3.0.0, python: 3.12, cuda: 13.0",
        "torch: 2.11.0, cuda: 14.0, sm: 200",
        "torch: 2.11.0, python: 3.20",
        "torch: 2.11.9",
        "torch: 2.16.0, cuda: 13.4",
    ],
)
def test_what_the_table_cannot_know_is_never_an_error(tmp_path, values):
    found = only_finding(tmp_path, f"tuples: [{{{values}}}]")
    assert (found["severity"], found["rule"]) == ("warning", "unknown-version")


def test_the_file_can_extend_the_table(tmp_path):
    table = """
        compatibility:
          torch: {3.0: {python: [3.16], cuda: {x86_64: [14.0]}}, 2.8: {cuda: [13.0]}}
          cuda: {14.0: {sm: "120;200"}}
    """
    known = (
        "    tuples: [{torch: 3.0.0, python: 3.16, cuda: 14.0, sm: 200}, {torch: 2.8.0, cuda: [12.6, 13.0]}]"
    )
    assert findings(tmp_path, table + known) == []
    unknown = "    tuples: [{torch: 3.0.0, cuda: 14.0, arch: aarch64, sm: 90}]"
    assert column(findings(tmp_path, table + unknown), "rule") == ["unpublished-torch", "unsupported-sm"]


def test_a_finding_points_at_the_include_or_case_that_gave_the_value(tmp_path):
    text = """
        matrix:
          cuda: [12.6, 13.0]
          include:
            - {cuda: 12.6, sm: 100}
        derive:
          sm: 70
    """
    assert column(findings(tmp_path, text), "line", "column") == [(4, 24), (6, 7)]


@pytest.mark.parametrize(
    "axes, differ", [("cuda: 13.0, sm: [90, 100]", "sm"), ("cuda: [12.8, 12.9]", "cuda")]
)
def test_two_targets_with_one_asset_name(tmp_path, axes, differ):
    text = f"""
        matrix: {{python: 3.12, torch: 2.9.0, {axes}}}
        wheels:
          torch: {{local_version: "LOCAL", {TESTED}}}
    """
    found = only_finding(tmp_path, text.replace("LOCAL", "cu{cuda_major}torch{torch_minor}"))
    assert found["rule"] == "duplicate-asset" and f"differ in {differ}:" in found["fix"]
    assert findings(tmp_path, text.replace("LOCAL", "{cuda_tag}sm{sm}")) == []


def test_cores_of_two_cudas_need_two_names_unless_they_are_prebuilt(tmp_path):
    text = f"matrix: {{cuda: [12.8, 13.0]}}\nwheels:\n  core: {{{TESTED}, MORE}}"
    assert only_finding(tmp_path, text.replace("MORE", "package: demo"))["rule"] == "duplicate-asset"
    assert findings(tmp_path, text.replace("MORE", 'package: "demo_cu{cuda_major}"')) == []
    assert findings(tmp_path, text.replace("MORE", "prebuilt: demo==1")) == []


def test_a_core_whose_tuples_have_no_cuda_in_common(tmp_path):
    text = f"""
        tuples: [{{cuda: 13.0, sm: 88}}, {{cuda: 13.9, sm: 130}}]
        compatibility: {{cuda: {{13.9: {{sm: 130}}}}}}
        wheels: {{core: {{{TESTED}}}}}
    """
    assert "sm 88, which core-cu13 needs" in only_finding(tmp_path, text)["message"]


@pytest.mark.parametrize(
    "settings, rule, says",
    [
        ("enviroment: {}", "unknown-key", "env"),
        ("needs: [core, cor]", "unknown-wheel", '"core"'),
        ('env: {A: "{cuda_mayor}"}', "unknown-placeholder", '"cuda_major"'),
        ('env: {A: "{cuda|title}"}', "unknown-placeholder", "nodots"),
        ('env: {A: "{torch_minor}"}', "missing-value", "overrides"),
        ("method: qemu", "bad-value", "emulated"),
        ("manylinux: 2014", "bad-value", "2_28"),
        ("directory: ../x", "bad-value", "source"),
        ("asset: a/b.whl", "bad-value", "name alone"),
        ("network: maybe", "bad-value", "true or false"),
        ("overrides: [{when: {cuda: 12}, network: true}]", "matches-nothing", "remove"),
        ("overrides: [{when: {cudaa: 13}, network: true}]", "unknown-key", '"cuda"'),
    ],
)
def test_mistakes_in_a_wheel(tmp_path, settings, rule, says):
    text = f"matrix: {{python: 3.12, cuda: 13.0}}\nwheels:\n  core: {{}}\n  ext: {{{TESTED}, {settings}}}"
    found = only_finding(tmp_path, text)
    assert (found["line"], found["rule"]) == (4, rule) and says in found["fix"]


@pytest.mark.parametrize(
    "text, rule",
    [
        ("matrix: {cuda: [13.0], exclude: [{cuda: 12.8}]}", "matches-nothing"),
        ("matrix: {cuda: 13.0}\nderive: {a: {when: {cuda: 12}, value: b}}", "matches-nothing"),
        ("matrix: {cuda: 13.0}\nrunners: [{when: {cuda: 12}, value: b}]", "matches-nothing"),
        ("matrix: {python: 3.12, cuda: 13.0, include: [{python: 3.13, sm: 90}]}", "partial-row"),
        ("matrix: {python: 3.12}\nwheels: {core: {}, ext: {test: {imports: [a]}}}", "matches-nothing"),
        ("matrix: {cuda: &unused [13.0]}", "unused-list"),
        ("lists: {a: 1}\nmatrix: {x: $a, y: $b}", "unknown-list"),
        ("matrix: {cuda: 13.0}\nprofiles: {pr: {only: {cuda: 12}}}", "no-rows"),
        ("matrix: {cuda: 13.0, torch: 2.9.0}\nprofiles: {old: {set: {torch: 2.8.0}}}", "unpublished-torch"),
        ('matrix: {torch: [none, 2.9.0]}\nrow: {a: "t{torch}"}', "missing-value"),
        (
            "matrix: {cuda: 13.0}\nwheels: {core: {needs: b, test: {imports: a}}, b: {kind: core, needs: core, prebuilt: b}}",
            "needs-cycle",
        ),
        ("matrix: {cuda: 13.0}\ncompanions: {meta: {}}", "bad-value"),
        ("matrix: {cuda: 13.0}\nwaive: [unknown-key]", "bad-value"),
        ("matrix: {python-version: 3.13}\nwheels: {a: {test: {imports: a}}}", "misspelt-key"),
        ("matrix: {cuda: 13.0, excludes: [{cuda: 13.0}]}", "misspelt-key"),
    ],
)
def test_other_rules(tmp_path, text, rule):
    assert only_finding(tmp_path, text)["rule"] == rule


def test_a_rule_can_be_waived_for_the_file_or_for_one_line(tmp_path):
    text = """
        tuples:
          - {torch: 2.8.0, cuda: 13.0}  # tebuild: waive unpublished-torch
          # tebuild: waive one-arch, unpublished-torch
          - {torch: 2.7.0, cuda: 13.0}
          - {torch: 2.6.0, cuda: 13.0}
    """
    assert only_finding(tmp_path, text)["line"] == 5
    assert findings(tmp_path, text + "    waive: [unpublished-torch]") == []


# The three changes that PyTorch needed to get its CUDA 12.9 aarch64 builds right.


def test_a_change_that_covers_only_x86_64(tmp_path):
    text = """
        tuples:
          - {torch: 2.9.0, arch: x86_64, cuda: [12.6, 12.8, 12.9, 13.0]}
          - {torch: 2.9.0, arch: aarch64, cuda: [12.6, 12.8, 13.0]}
          - {torch: 2.8.0, arch: x86_64, cuda: 12.8}
    """
    found = only_finding(tmp_path, text)
    assert (found["rule"], found["line"], found["column"]) == ("one-arch", 2, 53)
    assert "CUDA 12.9 is built only for x86_64" in found["message"]


def test_an_edit_to_a_list_that_nothing_reads(tmp_path):
    text = """
        lists:
          cudas: [12.6, 12.8, 13.0]
          aarch64_cudas: [12.6, 12.8, 12.9, 13.0]
        matrix: {cuda: $cudas, arch: [x86_64, aarch64]}
    """
    assert column([only_finding(tmp_path, text)], "rule", "line") == [("unused-list", 3)]


def test_a_pin_for_x86_64_only_on_an_aarch64_row(tmp_path):
    text = (ROOT / "matrices" / "pytorch-aarch64.yaml").read_text()
    pin = "nvidia-cublas-cu12==12.9.1.4; {linux}"
    found = only_finding(tmp_path, text.replace(pin, pin + " and platform_machine == 'x86_64'"))
    assert found["rule"] == "marker-excludes-row" and pin in found["source"]
    assert "cu12.9-aarch64" in found["message"]


def test_rows_on_which_no_test_runs(tmp_path):
    text = f"""
        matrix: {{python: 3.12, cuda: 12.9, arch: [x86_64, aarch64]}}
        wheels:
          ext: {{overrides: [{{when: {{arch: x86_64}}, {TESTED}}}]}}
    """
    found = only_finding(tmp_path, text)
    assert found["rule"] == "no-smoke-test" and found["message"].endswith("on ext-py3.12-cu12.9-aarch64")


@pytest.mark.parametrize(
    "pins, warned",
    [
        (["a; platform_machine == 'x86_64'"], True),
        (['a; "arm64" == platform_machine'], True),
        (
            ["a; python_version > '3' and (sys_platform == 'win32' or platform_machine in 'x86_64 AMD64')"],
            True,
        ),
        (["a; platform_machine not in 'aarch64'"], True),
        (["a; platform_machine != 'x86_64'"], False),
        (["a; platform_machine == '{arch}'"], False),
        (["a; python_version < '3.9' or os_name == 'nt'"], False),
        (["a==1; platform_machine == 'x86_64'", "A==2; platform_machine == 'aarch64'"], False),
    ],
)
def test_markers_of_a_wheels_pins(tmp_path, pins, warned):
    wheel = {"build_requires": pins, "test": {"imports": "demo"}}
    found = findings(tmp_path, {"matrix": {"arch": "aarch64"}, "wheels": {"ext": wheel}})
    assert column(found, "rule") == (["marker-excludes-row"] if warned else [])
