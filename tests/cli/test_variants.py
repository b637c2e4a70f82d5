"""Wheel variants: their properties come from the binaries, and never promise too much."""

import json
import re
import shutil

import pytest
from support import ROOT, tebuild
from support.github_server import GitHub
from support.gpu_release import PYTHON, as_variant, build_release, gpu_wheel, write_manifest, write_release
from support.index_user import User, sections_of, which
from support.static_site import serve_folder
from support.wheels import ARCH, members_of, only_finding, renamed, rules_of, write_wheel

VARIANT_FILE = "demo-1.0.dist-info/variant.json"


def properties_of(wheel):
    return json.loads(tebuild("inspect", "--json", wheel).stdout)["variant"]["properties"]


def rewritten(wheel, change):
    """The wheel with another variant.json, and a RECORD that agrees."""
    members = members_of(wheel)
    files = {name: members[name] for name in members if ".dist-info" not in name}
    text = change(members[VARIANT_FILE].decode())
    files |= {VARIANT_FILE: text} if text else {}
    return write_wheel(wheel.parent, files, "demo", tags=f"py3-none-linux_{ARCH}").replace(wheel)


def rules_for(folder, tuples, wheel=None):
    write_release(folder, tuples, wheel)
    found = json.loads(tebuild("validate", "--format=json", cwd=folder, code=None).stdout)["findings"]
    return [finding["rule"] for finding in found]


@pytest.mark.parametrize(
    "sm, cuda, gpus, bound",
    [
        ("90a", "13.0", "90_real", "13.0"),
        ("100f", "13.0", "100_real", "13.0"),
        ("100a;103a", "13.0", "100_real 103_real", "13.0"),
        ("90+PTX", "13.0", "100_virtual 110_virtual 120_virtual 90_real", "13.0"),
        ("100", "12.8", "100_real", "12.8"),
        ("90;100", "12.8", "100_real 90_real", "12.0"),
        ("80+PTX", "12.8", "100_virtual 110_virtual 120_virtual 80_real", "12.0"),
    ],
)
def test_the_properties_follow_from_the_binaries(tmp_path, sm, cuda, gpus, bound):
    """CUDA 12.8's PTX needs driver 570, which an H100 may lack, and every later GPU has."""
    wheel = as_variant(gpu_wheel(tmp_path, sm, cuda, "x86_64"), "fast")
    assert wheel.name == "demo-1.0-py3-none-linux_x86_64-fast.whl"
    assert properties_of(wheel) == {"sm_arch": gpus.split(), "cuda_version_lower_bound": [bound]}
    assert rules_of(wheel) == []


def test_tag_keeps_a_label_and_can_take_it_off(tmp_path):
    plain = gpu_wheel(tmp_path, "80;90")
    before = members_of(plain)
    wheel = as_variant(plain, "hopper", "--sm=90")
    header = json.loads((ROOT / "data/variants.json").read_text())["header"]
    assert json.loads(members_of(wheel)[VARIANT_FILE]).items() > header.items()
    assert "It is the variant hopper: " in tebuild("inspect", wheel).stdout
    other = tebuild("tag", wheel, "--name=other", "--build-tag=1").stdout.strip()
    assert other.endswith(f"other-1.0-1-py3-none-linux_{ARCH}-hopper.whl") and rules_of(other) == []
    assert properties_of(other)["sm_arch"] == ["90_real"]
    after = members_of(as_variant(wheel, ""))
    assert after.keys() == before.keys() and rules_of(plain) == []


@pytest.mark.parametrize(
    "sm, options, said",
    [
        ("100a", ["--variant=b200"], "also installed on B300"),
        ("90", ["--variant=b200", "--sm=100"], "sm_100 is missing"),
        ("90", ["--variant=null"], "means every machine"),
        ("90", ["--variant=Hopper"], "lowercase"),
        ("90", ["--sm=90"], "--sm names the GPUs of a variant"),
        ("", ["--variant=cpu"], "no GPU code"),
    ],
)
def test_a_promise_that_cannot_be_spelt_is_refused_even_with_force(tmp_path, sm, options, said):
    wheel = gpu_wheel(tmp_path, sm)
    result = tebuild("tag", wheel, *options, "--force", code=None)
    assert result.returncode in (1, 2) and said in result.stdout + result.stderr
    assert list(tmp_path.iterdir()) == [wheel]


@pytest.mark.parametrize(
    "old, new, found",
    [
        ("90_real", "100_real", "error variant-gpu: .*B200"),
        ("90_real", "90_virtual", None),
        ('"13.0"', '"12.8"', "error variant-gpu: .*driver 570, and it needs driver 580"),
        ('"13.0"', '"soon"', "error variant-"),
        ('"sm_arch"', '"gpu"', "error variant-gpu: .*A100"),
        ('"hopper"', '"other"', "error variant-file: .*no other"),
        ('"variants"', "variants", "error variant-file: .*damaged"),
        ("(?s).*", "", "error variant-file: .*has no variant.json"),
    ],
)
def test_verify_compares_the_properties_with_the_binaries(tmp_path, old, new, found):
    wheel = rewritten(as_variant(gpu_wheel(tmp_path, "90"), "hopper"), lambda text: re.sub(old, new, text))
    said = tebuild("verify", wheel, code=1 if found else 0).stdout
    if found:
        rule, _, message = found.removeprefix("error ").partition(": ")
        assert f"[{rule}" in said and re.search(message, said), said


def test_a_variant_cannot_be_renamed_to_a_plain_wheel(tmp_path):
    wheel = as_variant(gpu_wheel(tmp_path, "90"), "hopper")
    assert "its name has no label" in only_finding(renamed(wheel, wheel.name.replace("-hopper", "")))


def test_a_label_has_one_meaning_in_a_set(tmp_path):
    wheels = [
        as_variant(gpu_wheel(tmp_path, sm, arch=arch), "fast")
        for sm, arch in (("90", "x86_64"), ("100", "aarch64"))
    ]
    assert rules_of(*wheels) == ["error variant-label"]


def test_validate_finds_what_the_file_decides(tmp_path):
    hopper, blackwell = ({"sm": sm, "label": f"sm{sm}"} for sm in ("90", "100"))
    assert rules_for(tmp_path, [hopper, blackwell, {"sm": "90;100"}]) == []
    assert rules_for(tmp_path, [{"sm": "80", "label": "a100", "arch": "none"}]) == []
    assert rules_for(tmp_path, [{"sm": "80", "label": "a100", "arch": "aarch64"}]) == ["variant-sm"]
    assert rules_for(tmp_path, [{"sm": "100a", "label": "b200"}]) == ["variant-sm"]
    assert rules_for(tmp_path, [hopper, blackwell | {"label": "sm90"}]) == ["variant-meaning"]
    assert rules_for(tmp_path, [hopper | {"local": "a"}, blackwell | {"local": "b"}]) == ["variant-version"]
    assert rules_for(tmp_path, [hopper], {"publish_to": ["pypi"], "platform": "manylinux"}) == [
        "pypi-variant"
    ]


def test_variants_go_to_a_release_and_never_to_pypi(tmp_path, pypi):
    tuples = [{"sm": sm, "label": f"sm{sm}"} for sm in ("90", "100")]
    write_release(tmp_path, tuples)
    rows = build_release(tmp_path, platform="manylinux_2_28")
    assert "error pypi-variant" in rules_of("--pypi", next(iter(rows.values()))["file"])
    with GitHub() as github:
        github.add_release("v1.0")
        tebuild("publish", "--tag=v1.0", cwd=tmp_path, env=github.env)
        tebuild("publish", "--tag=v1.0", "--check", cwd=tmp_path, env=github.env)
        assert sum(name.endswith(".whl") for name in github.names("v1.0")) == 2
        write_release(tmp_path, tuples, {"publish_to": ["pypi"], "platform": "manylinux"})
        said = tebuild("publish", "--tag=v1.0", cwd=tmp_path, env=github.env | pypi.env, code=1).stderr
    assert "[pypi-variant]" in said


def test_without_a_framework_one_command_chooses_the_cuda_by_the_driver(tmp_path):
    write_release(
        tmp_path, [{"cuda": cuda, "sm": "90", "label": f"cu{cuda[:2]}"} for cuda in ("12.8", "13.0")]
    )
    build_release(tmp_path)
    with serve_folder(tmp_path / "site") as server:
        tebuild("index", "--base-url", server.url, cwd=tmp_path)
        user, first = User(tmp_path / "user", server.url + "none"), sections_of(tmp_path / "site")[0]
        for driver, label in ((550, "cu12"), (580, "cu13")):
            assert label in user.install(first.command("uv"), 90, driver)


def build_split_core(folder, torches):
    """Returns the rows."""
    asset = "{package}-{version}-{id}.whl"
    wheels = {
        "core": {"package": "demo_core", "variant": "sm{sm}", "asset": asset},
        "ext": {"package": "demo", "when": {"sm": "90"}, "asset": asset},
    }
    write_release(folder, [{"torch": torches, "sm": sm} for sm in ("75;90", "100;120")], wheels=wheels)
    rows = json.loads(tebuild("matrix", cwd=folder).stdout)["include"]
    for row in rows:
        out = folder / "dist" / row["id"]
        if row["wheel"] == "core":
            wheel = gpu_wheel(
                out, row["sm"], name="demo_core", tags=f"py3-none-manylinux_2_28_{ARCH}", note=row["sm"]
            )
            write_manifest(row, as_variant(wheel, row["id"].split("-")[-1]))
        else:
            tags = "cp{0}-cp{0}-linux_{1}".format(PYTHON.replace(".", ""), ARCH)
            write_manifest(row, gpu_wheel(out, "", tags=tags, requires=["demo_core==1.0"]))
    return rows


def test_a_backfill_offers_a_new_torch_with_every_variant_of_its_core(tmp_path):
    build_split_core(tmp_path, ["2.11.0"])
    with GitHub() as github:
        github.add_release("v1.0")
        tebuild("publish", "--tag=v1.0", cwd=tmp_path, env=github.env)
        tebuild("index", cwd=tmp_path)
        *earlier, added = build_split_core(tmp_path, ["2.11.0", "2.12.0"])
        for row in earlier:
            shutil.rmtree(tmp_path / "dist" / row["id"])
        tebuild("index", "--missing=v1.0", cwd=tmp_path, env=github.env)
    section = sections_of(tmp_path / "site")[0]
    assert section.framework == added["torch"] and section.promises("uv", 120, 580)


def test_a_core_is_split_by_gpu_family(tmp_path):
    *cores, extension = build_split_core(tmp_path, ["none"])
    assert [core["id"] for core in cores] == [f"core-cu13-{ARCH}-sm75_90", f"core-cu13-{ARCH}-sm100_120"]
    assert extension["needs"] == [cores[0]["id"]]
    with serve_folder(tmp_path / "site") as server:
        tebuild("index", "--base-url", server.url, cwd=tmp_path)
        user, [section] = User(tmp_path / "user", server.url + "none"), sections_of(tmp_path / "site")
        for sm, code in ((75, "75;90"), (121, "100;120")):
            assert section.promises("uv", sm, 580)
            assert user.install(section.command("uv"), sm, package="demo_core") == code
            for place in (server.url, tmp_path / "dist"):
                fit = which(place, "--python", PYTHON, "--gpu", sm)["fit"]
                assert (
                    fit["installer"] == "uv" and user.install(fit["command"], sm, package="demo_core") == code
                )
        assert user.run(section.command("uv"), 80).returncode != 0 and not section.promises("uv", 80, 580)
