"""What a release of tebuild promises, as functions that observe it. See tests/compat/README.md."""

import json
import re
import shutil

import pytest
import yaml

from . import ROOT, tebuild, wheels
from .projects import write_files

COMPAT = ROOT / "tests/compat"
INPUTS, STORED, RECORDED = COMPAT / "inputs", COMPAT / "stored", COMPAT / "recorded"
RELEASES = ("92ceb22", "1a25215")  # the commits, each with a folder in `recorded` and `stored`
SHIPPED = sorted((INPUTS / "shipped").glob("*.yaml"))
CASES = yaml.safe_load((INPUTS / "cases.yaml").read_text())
# The caller's own settings would change a plan.
NEUTRAL = {"TEBUILD_TORCH_INDEX": "", "TEBUILD_BASE_IMAGE": "", "CCACHE_REMOTE_STORAGE": ""}
PLAN_KEYS = (
    "id",
    "method",
    "arch",
    "container_arch",
    "image",
    "needs",
    "network",
    "gencode",
    "imports",
    "asset",
)
FINDING_KEYS = ("severity", "rule")
needs_x86_64 = pytest.mark.skipif(wheels.ARCH != "x86_64", reason="recorded on x86_64")


def assert_still_holds(recorded, today, where):
    """Today's value may have more keys, and more items in the lists under `at_least`."""
    if isinstance(recorded, dict) and isinstance(today, dict):
        for key, value in recorded.items():
            assert key in today, f"{where}: {key} is gone"
            if key == "at_least":
                gone = [
                    item for name, items in value.items() for item in items if item not in today[key][name]
                ]
                assert not gone, f"{where}: {gone} are gone; today has {today[key]}"
            else:
                assert_still_holds(value, today[key], f"{where} > {key}")
    elif isinstance(recorded, list) and isinstance(today, list) and len(recorded) == len(today):
        for number, pair in enumerate(zip(recorded, today)):
            assert_still_holds(*pair, f"{where} > {number}")
    else:
        assert recorded == today, f"{where}: was {recorded!r}, is {today!r}"


def run_json(*args, cwd=None):
    result = tebuild(*args, code=None, cwd=cwd, env=NEUTRAL)
    return result.returncode, json.loads(result.stdout) if result.stdout else {}


def keys_of(value, prefix=""):
    """The dotted name of every key in a JSON value."""
    if isinstance(value, list):
        return sorted({key for item in value for key in keys_of(item, prefix)})
    if not isinstance(value, dict):
        return []
    own = [prefix + key for key in value]
    return sorted({*own, *(name for key, item in value.items() for name in keys_of(item, f"{prefix}{key}."))})


def picked(record, keys):
    return {key: record[key] for key in keys if key in record}


def rules_of(code, report):
    names = sorted({" ".join(finding[key] for key in FINDING_KEYS) for finding in report["findings"]})
    return {"exit": code, "at_least": {"rules": names}}


def observe_rows(_):
    found = {file.name: run_json("matrix", file)[1]["include"] for file in SHIPPED}
    for arguments in CASES["selections"]:
        found[arguments] = run_json("matrix", *arguments.split(), cwd=INPUTS)[1]["include"]
    return found


def write_empty_projects(folder):
    """Every `directory` of the frozen files, so that they can be planned."""
    write_files(
        folder,
        {
            f"{name}/setup.py": ""
            for name in (
                "core",
                "torch",
                "stable",
                "transformer_engine/pytorch",
                "transformer_engine/jax",
                ".",
            )
        },
    )


def observe_plans(folder):
    write_empty_projects(folder)
    found, reports = {}, []
    for file in [*SHIPPED, INPUTS / "features.yaml"]:
        if "wheels" in yaml.safe_load(file.read_text()):
            code, report = run_json("wheel", file, "--dry-run", "--json", "--source", folder)
            assert code == 0, file
            reports.append(report)
            found[file.name] = [picked(plan, PLAN_KEYS) for plan in report["targets"]]
    return found | {"json": {"at_least": {"keys": keys_of(reports)}}}


def observe_validate(folder):
    found, reports = {}, []
    for name, text in CASES["validate"].items():
        write_files(folder, {"tebuild.yaml": text})
        code, report = run_json("validate", "--format=json", cwd=folder)
        reports.append(report)
        found[name] = rules_of(code, report)
    for file in SHIPPED:
        found[file.name] = {"exit": tebuild("validate", "--strict", file, code=None).returncode}
    return found | {"json": {"at_least": {"keys": keys_of(reports)}}}


def observe_diff(folder):
    found = {}
    for name, files in CASES["diff"].items():
        write_files(folder, files)
        code, report = run_json("diff", "old", "new", "--format=json", cwd=folder)
        found[name] = {"exit": code, "report": report}
    return found


def sample_wheels(folder):
    """Arguments of `verify` by name. The first is a sound wheel with GPU code."""
    gpu = wheels.gpu_library("sm_80", "sm_100a", "compute_90")
    linux, old = "py3-none-linux_x86_64", "py3-none-manylinux_2_17_x86_64"

    def wheel(files=None, **how):
        return wheels.write_wheel(
            folder / str(len(list(folder.iterdir()))), {"p/a.py": "", **(files or {})}, **how
        )

    sound = wheel({"p/libp.so": gpu}, tags=linux)
    return {
        "sound": [sound, "--sm=80;100a"],
        "sm-missing": [sound, "--sm=120"],
        "machine": [wheel({"p/libp.so": gpu}, tags="py3-none-linux_aarch64")],
        "symbol-version": [wheel({"p/libp.so": wheels.library(wheels.NEEDS_GLIBC_2_34)}, tags=old)],
        "bundled-driver": [wheel({"p/libcuda.so.1": gpu}, tags=linux)],
        "extension-suffix": [
            wheel({"p/_C.cpython-311-x86_64-linux-gnu.so": gpu}, tags="cp312-cp312-linux_x86_64")
        ],
        "bad-elf": [wheel({"p/libp.so": gpu[:100]}, tags=linux)],
        "unsafe-path": [wheel({"../a.py": ""})],
        "record-hash": [
            wheels.tamper(wheel({"p/b.py": "a"}), lambda members: members.update({"p/b.py": "b"}))
        ],
        "record-unlisted": [wheels.tamper(wheel(), lambda members: members.update({"p/b.py": ""}))],
        "record-missing": [wheels.tamper(wheel(), lambda members: members.pop("p/a.py"))],
        "name-mismatch": [wheels.renamed(wheel(), "q-1.0-py3-none-any.whl")],
        "version-mismatch": [wheels.renamed(wheel(), "p-2.0-py3-none-any.whl")],
        "tag-mismatch": [wheels.renamed(wheel(), "p-1.0-py2-none-any.whl")],
        "local-version": [wheels.renamed(wheel(), "p-1.0+cpu-py3-none-any.whl")],
        "file-name": [wheels.renamed(wheel(), "p.whl")],
        "set-version": [wheel(requires=["q==2.0"]), wheel(name="q")],
    }


def observe_wheels(folder):
    samples = sample_wheels(folder)
    reports = {name: run_json("verify", "--json", *arguments) for name, arguments in samples.items()}
    found = {name: rules_of(*report) for name, report in reports.items()}
    found["verify json"] = {"at_least": {"keys": keys_of([report for _, report in reports.values()])}}
    _, report = run_json("inspect", "--json", samples["sound"][0])
    # The other values depend on the compiler that made the sample.
    found["inspect"] = picked(report, ("machines", "sass", "ptx"))
    gpus = ["{sm} {runs} {by}".format(**gpu) for gpu in report["gpus"]]
    found["inspect"]["at_least"] = {"keys": keys_of(report), "gpus": gpus}
    found["tag"] = {"names": []}
    for options in CASES["tag"]:
        out = folder / f"tagged{len(found['tag']['names'])}"
        tebuild("tag", samples["sound"][0], *options.split(), "--out", out)
        found["tag"]["names"] += [file.name for file in out.iterdir()]
    return found


def observe_commands(_, command=()):
    text = tebuild(*command, "--help").stdout
    options, _, subcommands = text.partition("\nSubcommands:\n")
    declared = re.findall(r"^  (-[-\w,]+)", options, re.M)
    promised = {
        "flags": sorted(flag for names in declared for flag in names.split(",")),
        "variables": sorted(re.findall(r"\(Env:(\w+)\)", options)),
    }
    found = {" ".join(["tebuild", *command]): {"at_least": promised}}
    for name in re.findall(r"^  (\w+)  ", subcommands.split("\n\n")[0], re.M):
        found |= observe_commands(None, (*command, name))
    return found


def observe_exit_codes(_):
    return {line: tebuild(*line.split(), code=None, cwd=INPUTS).returncode for line in CASES["exit_codes"]}


def observe_action(_):
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    required = sorted(name for name, entry in inputs.items() if entry.get("required"))
    return {"inputs": {"required": required, "at_least": {"names": sorted(inputs)}}}


OBSERVERS = {
    "rows": observe_rows,
    "plans": observe_plans,
    "validate": observe_validate,
    "diff": observe_diff,
    "wheels": observe_wheels,
    "commands": observe_commands,
    "exit-codes": observe_exit_codes,
    "action": observe_action,
}


def write_locked_projects(folder):
    """The projects that stored/parts.lock covers. Returns their release files."""
    shutil.copy(INPUTS / "parts.yaml", folder)
    for name, text in CASES["pyproject"].items():
        write_files(folder / name, {"setup.py": ""})
        if text is not None:
            (folder / name / "pyproject.toml").write_bytes(text.encode())
    write_empty_projects(folder)
    names = ("example.yaml", "transformer-engine.yaml", "flash-attn.yaml")
    return [
        folder / "parts.yaml",
        *(folder / shutil.copy(INPUTS / "shipped" / name, folder) for name in names),
    ]


def planned_packages(file, *options):
    """The packages of each layer and part of each row, which are the lock file's wherever it has them."""
    code, report = run_json("wheel", file, "--dry-run", "--json", *options)
    assert code == 0, file
    return {
        plan["id"]: {f"layer {role}": packages for role, packages in plan["layers"].items()}
        | {f"part {role}": part["specs"] for role, part in plan["parts"].items()}
        for plan in report["targets"]
    }
