import hashlib
import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from support import TEBUILD, clean_environment, tebuild
from support.built_release import ASSETS, build_all, build_row, edit_manifest, rows_of, write_project
from support.github_server import GitHub

TAG = "v1.2.0"
CORE = "core-cu13-aarch64"
CORE_ASSET, EXTENSION_ASSET = ASSETS[2], ASSETS[5]


@pytest.fixture
def github():
    with GitHub() as server:
        server.add_release(TAG)
        yield server


@pytest.fixture
def project(tmp_path):
    build_all(write_project(tmp_path))
    return tmp_path


@pytest.fixture
def publish(project, github):
    def run(*args, code=0, tag=TAG, **env):
        result = tebuild("publish", "--tag", tag, *args, code=code, env=github.env | env, cwd=project)
        assert github.token not in result.stdout + result.stderr
        return result

    return run


def assert_whole(github, project, names=ASSETS, tag=TAG):
    """Exactly these assets, each with the bytes that were built and that SHA256SUMS lists."""
    assert github.names(tag) == sorted(names)
    stored = {a.name: hashlib.sha256(a.path.read_bytes()).hexdigest() for a in github.release(tag).assets}
    lines = github.asset(tag, "SHA256SUMS").path.read_text().splitlines()
    assert lines == [f"{digest}  {name}" for name, digest in sorted(stored.items()) if name != "SHA256SUMS"]
    listed = json.loads(github.asset(tag, "tebuild-manifest.json").path.read_text())["wheels"]
    assert {wheel["asset"]: wheel["sha256"] for wheel in listed} == {
        name: digest for name, digest in stored.items() if name.startswith("demo")
    }
    for path in project.glob("dist/*/manifest.json"):
        manifest = json.loads(path.read_text())
        assert stored[manifest["asset"]] == manifest["sha256"]


def rebuild_core(project, **how):
    [row] = [row for row in rows_of(project) if row["id"] == CORE]
    return build_row(project / "dist", row, **how)


def test_attaches_the_set_under_its_asset_names(publish, github, project):
    result = publish(GITHUB_STEP_SUMMARY=project / "summary")
    assert_whole(github, project)
    assert result.stdout.count("uploaded") == len(ASSETS)
    assert "| SHA256SUMS |" in (project / "summary").read_text()
    assert any("1.2.0%2Bcu13torch2.11.0%2Bcu130" in call.target for call in github.calls)


@pytest.mark.parametrize("digests", [True, False])
def test_a_rerun_writes_nothing_and_the_token_follows_no_redirect(publish, github, digests):
    github.digests = digests
    publish()
    github.calls.clear()
    result = publish("--verbose")
    assert result.stdout.count("identical") == len(ASSETS)
    assert github.writes() == []
    assert {call.authorization for call in github.calls if call.operation == "storage"} == {""}
    assert "signature" not in result.stderr


def test_a_dry_run_only_shows_the_plan(publish, github):
    github.add_asset(github.release(TAG), CORE_ASSET)
    result = publish("--dry-run")
    assert result.stdout.count("upload") == len(ASSETS) and "remove the stub" in result.stdout
    assert github.writes() == []


def test_writes_are_spaced(publish, github):
    publish(TEBUILD_GITHUB_PAUSE="0.05")
    times = [call.time for call in github.calls if call.operation == "upload"]
    assert min(later - earlier for earlier, later in zip(times, times[1:])) >= 0.05


def test_an_incomplete_set_is_refused_naming_the_target(publish, github, project):
    shutil.rmtree(project / "dist" / CORE)
    (project / "dist/meta/manifest.json").rename(project / "dist/meta/build.log")
    result = publish(code=1, GITHUB_ACTIONS="true")
    assert f"{CORE} was not built" in result.stderr and "meta failed to build" in result.stderr
    assert "::error " in result.stderr
    assert github.calls == []
    assert f"warning: {CORE} was not built" in publish("--allow-incomplete").stderr
    assert_whole(github, project, set(ASSETS) - {CORE_ASSET, ASSETS[1]})


def test_a_prebuilt_core_is_neither_demanded_nor_published(publish, github, project):
    for folder in project.glob("dist/core-*"):
        shutil.rmtree(folder)
    assert "names no wheel" in publish("--prebuilt", "kore", code=2).stderr
    publish("--prebuilt", "core")
    publish("--prebuilt", "core=demo_cu13==1.2.0")
    assert_whole(github, project, [name for name in ASSETS if "demo_cu13" not in name])


def test_a_wheel_that_changed_after_its_build_is_refused(publish, github, project):
    wheel = project / "dist" / CORE / CORE_ASSET
    wheel.write_bytes(wheel.read_bytes().replace(b"NOTE", b"note"))
    assert "[changed-wheel]" in publish(code=1).stderr
    edit_manifest(wheel.parent / "manifest.json", sha256=hashlib.sha256(wheel.read_bytes()).hexdigest())
    assert "demo_cu13/__init__.py" in publish(code=1).stderr
    assert github.calls == []


def test_stale_wheels_are_refused(publish, github, project):
    rebuild_core(project, version="1.1.0")
    assert "[mixed-versions]" in publish(code=1).stderr
    rebuild_core(project)
    file = project / "tebuild.yaml"
    file.write_text(file.read_text().replace("{torch_full}", "{torch_minor}"))
    assert "but the release file says demo_torch-1.2.0+cu13torch2.11-" in publish(code=1).stderr
    assert github.calls == []


def test_a_core_that_was_renamed_since_its_build_is_refused(publish, project):
    file = project / "tebuild.yaml"
    file.write_text(file.read_text().replace("demo_cu{", "demo_cuda{"))
    assert "but the release file says demo_cuda13-1.2.0" in publish(code=1).stderr


def test_wheels_from_two_states_of_one_source_are_refused(publish, project):
    for path in project.glob("dist/*/manifest.json"):
        edit_manifest(
            path, source={"digest": "new" if path.parent.name == CORE else "old", "revision": "abc"}
        )
    assert "[mixed-sources]" in publish(code=1).stderr
    edit_manifest(
        project / "dist" / CORE / "manifest.json", source={"digest": "new", "origin": "pypi:demo==1.2.0"}
    )
    publish()


def test_no_gpu_is_lost_unnoticed_under_one_name(publish, project):
    edit_manifest(project / "dist" / CORE / "manifest.json", row={"sm": "90"})
    publish()
    edit_manifest(rebuild_core(project, note="other"), row={"sm": "100"})
    assert f"the published {CORE_ASSET} has no code for sm 100" in publish("--skip-existing", code=1).stderr
    assert f"the new {CORE_ASSET} has no code for sm 90" in publish("--replace").stderr


def test_a_skipped_smoke_test_is_told(publish, project):
    check = {"name": "smoke-test", "result": "skipped", "detail": "no imports"}
    edit_manifest(project / "dist" / CORE / "manifest.json", checks=[check])
    assert "its smoke test was skipped" in publish().stderr


@pytest.mark.parametrize(("result", "is_told"), [("unverified", True), ("passed", False)])
def test_an_sdist_without_a_proof_is_told(publish, project, result, is_told):
    check = {"name": "sdist-build", "result": result, "detail": "no wheel"}
    edit_manifest(project / "dist" / CORE / "manifest.json", checks=[check])
    assert ("the build from it was" in publish().stderr) == is_told


def test_a_tag_that_installers_do_not_ask_for_is_refused(publish, github):
    github.add_release("v1.2")
    assert "ask under the tag v1.2.0 and find nothing under v1.2" in publish(tag="v1.2", code=1).stderr
    assert github.writes() == []


def test_an_asset_of_two_gibibytes_is_refused_before_any_is_sent(publish, github, project):
    path = project / "dist" / CORE / "manifest.json"
    os.truncate(path.parent / CORE_ASSET, 2**31)
    edit_manifest(path, size=2**31)
    assert "2147483648 bytes" in publish(code=1).stderr
    assert github.calls == []


def test_a_name_that_github_rewrites_is_refused(publish, github, project):
    file = project / "tebuild.yaml"
    file.write_text(file.read_text().replace("package: demo\n", "package: demo\n    asset: demo (all).whl\n"))
    edit_manifest(project / "dist/meta/manifest.json", asset="demo (all).whl")
    assert "GitHub would rename demo (all).whl" in publish(code=1).stderr
    assert "GitHub would rename demo (all).whl" in publish("--preflight", code=1).stderr
    assert github.calls == []


def test_a_different_asset_is_refused_kept_or_replaced(publish, github, project):
    publish()
    first = github.asset(TAG, CORE_ASSET).sha256
    rebuild_core(project, note="again")
    github.calls.clear()
    assert f"{CORE_ASSET} is already on the release" in publish(code=1).stderr
    assert "kept, though different" in publish("--skip-existing").stdout
    assert github.writes() == [] and github.asset(TAG, CORE_ASSET).sha256 == first
    assert publish("--replace").stdout.count("replaced") == 3
    assert_whole(github, project)


def test_a_failed_replacement_loses_nothing(publish, github, project):
    publish()
    first = github.asset(TAG, CORE_ASSET).sha256
    rebuild_core(project, note="again")
    github.inject("bad-gateway", on="upload", times=5)
    publish("--replace", code=3)
    assert github.asset(TAG, CORE_ASSET).sha256 == first
    publish("--replace")
    assert_whole(github, project)


def test_an_interrupted_replacement_is_finished_by_a_run_for_other_rows(publish, github, project):
    publish()
    rebuild_core(project, note="again")
    github.inject(403, on="rename")
    publish("--replace", code=3)
    assert CORE_ASSET not in github.names(TAG)
    publish("--only", "arch=x86_64")
    digest = json.loads((project / "dist" / CORE / "manifest.json").read_text())["sha256"]
    assert github.names(TAG) == ASSETS and github.asset(TAG, CORE_ASSET).sha256 == digest
    assert f"{digest}  {CORE_ASSET}" in github.asset(TAG, "SHA256SUMS").path.read_text()
    publish()
    assert_whole(github, project)


@pytest.mark.parametrize(
    "other, latest", [("v1.1.9", TAG), ("v1.10", None), ("v2.0rc1", TAG), ("v9-docs", TAG)]
)
def test_only_the_newest_version_becomes_latest(publish, github, other, latest):
    github.release(TAG).draft = True
    github.add_release(other)
    publish("--create")
    assert not github.release(TAG).draft and github.latest == latest


def record_commit(project, commit):
    for path in project.glob("dist/*/manifest.json"):
        edit_manifest(path, source={"revision": f"{commit} (v1.1-3-gabc)", "dirty": "false"})


@pytest.mark.parametrize("known_to", ["github", "git"])
def test_wheels_of_another_commit_than_the_tags_are_refused(publish, github, project, known_to):
    tagged = github.commits[TAG] = "b" * 40
    if known_to == "git":
        github.commits.clear()
        git = ["git", "-C", project, "-c", "user.name=a", "-c", "user.email=a@example.org"]
        for command in (["init", "-q"], ["commit", "-qm.", "--allow-empty"], ["tag", "-am.", TAG]):
            subprocess.run([*git, *command], check=True)
        tagged = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    record_commit(project, "a" * 40)
    assert f"commit {'a' * 40}, but the tag {TAG} is {tagged}" in publish(code=1).stderr
    assert github.writes() == []
    assert "[other-commit]" in publish("--allow-mismatch").stderr
    record_commit(project, tagged)
    assert "commit" not in publish().stderr


def test_a_kept_core_of_another_commit_is_refused(publish, project):
    record_commit(project, "a" * 40)
    assert "was not compared with the tag's" in publish("--wheel", "core").stderr
    build_all(project, note="fixed")
    record_commit(project, "b" * 40)
    message = publish("--skip-existing", code=1).stderr
    assert f"the published {CORE_ASSET} was built from commit {'a' * 40}" in message and "b" * 40 in message
    publish("--replace")


@pytest.mark.parametrize("operation", ["upload", "delete", "rename"])
@pytest.mark.parametrize("after", [0, 1])
def test_a_later_tuple_joins_the_records_wherever_a_run_breaks_off(
    publish, github, project, operation, after
):
    publish()
    shutil.rmtree(project / "dist")
    one_tuple = ["--set", "python=3.13", "--set", "arch=x86_64"]
    build_all(project, *one_tuple)
    github.inject(403, on=operation, after=after)
    publish(*one_tuple, code=3)
    publish(*one_tuple)
    assert_whole(github, project, [*ASSETS, EXTENSION_ASSET.replace("312", "313")])


def test_the_files_and_checksums_of_other_tools_are_kept(publish, github, project):
    other = github.add_asset(github.release(TAG), "notes.txt", b"notes")
    github.add_asset(github.release(TAG), "SHA256SUMS", f"{other.sha256} *./notes.txt\r\n".encode())
    publish()
    assert_whole(github, project, [*ASSETS, "notes.txt"])


@pytest.mark.parametrize("name", ["SHA256SUMS", "tebuild-manifest.json"])
def test_records_that_cannot_be_merged_are_not_overwritten(publish, github, name):
    github.add_asset(github.release(TAG), name, b"something else")
    assert f"the release has a {name} that" in publish(code=1).stderr
    assert github.writes() == []


def test_every_page_of_assets_is_read(publish, github, project):
    for number in range(250):
        github.add_asset(github.release(TAG), f"other-{number}.txt", b"x")
    publish()
    assert publish().stdout.count("identical") == len(ASSETS)
    assert len(github.names(TAG)) == 250 + len(ASSETS)


def test_a_full_release_is_refused_before_any_upload(publish, github):
    for number in range(995):
        github.add_asset(github.release(TAG), f"other-{number}.txt", b"x")
    assert "needs room for 7 more, but GitHub allows 1000" in publish(code=1).stderr
    assert github.writes() == []


@pytest.mark.parametrize(
    "kind, operation, named",
    [
        ("bad-gateway", "upload", "HTTP 502"),
        ("late-stub", "upload", "HTTP 422: Validation Failed, name, already_exists"),
        ("drop", "upload", "the connection failed"),
        ("retry-after", "upload", "rate limit is reached (HTTP 429"),
        ("rate-limit", "assets", "rate limit is reached (HTTP 403"),
        ("secondary-rate-limit", "upload", "secondary rate limit"),
        ("lost-answer", "upload", ""),
        (503, "assets", "HTTP 503"),
    ],
)
def test_a_transient_fault_is_named_and_overcome(publish, github, project, kind, operation, named):
    # libcurl by itself repeats a request once when a connection that it reused is dead.
    github.inject(kind, on=operation, after=1, times=2 if kind == "drop" else 1)
    assert named in publish().stderr
    assert_whole(github, project)


@pytest.mark.parametrize(
    "kind, operation, times, code, named",
    [
        (401, "upload", 1, 3, "HTTP 401"),
        (404, "upload", 1, 3, "HTTP 404"),
        (422, "upload", 1, 1, "HTTP 422"),
        ("bad-gateway", "upload", 5, 3, "in 5 attempts: HTTP 502"),
        ("drop", "upload", 99, 3, "in 5 attempts"),
        ("corrupt", "upload", 1, 3, "arrived damaged"),
        ("rename", "upload", 9, 1, "GitHub renamed"),
        ("not-json", "upload", 1, 3, "not what GitHub's API sends"),
        ("retry-after", "upload", 1, 3, "rate limit holds for another 1.0 s"),
    ],
)
def test_a_lasting_fault_is_named_and_a_rerun_completes_the_set(
    publish, github, project, kind, operation, times, code, named
):
    github.inject(kind, on=operation, after=2, times=times)
    assert named in publish("--max-wait", "0", code=code).stderr
    github.faults.clear()
    publish()
    assert_whole(github, project)


def test_a_rate_limit_is_waited_out(publish, github):
    github.inject("retry-after", on="find")
    publish()
    first, second = [call.time for call in github.calls if call.operation == "find"]
    assert second - first >= 1


def test_an_interrupt_ends_an_upload_and_a_rerun_completes_the_set(publish, github, project):
    github.inject("stall", on="upload")
    with subprocess.Popen(
        [TEBUILD, "publish", "--tag", TAG], cwd=project, env=clean_environment(github.env)
    ) as run:
        while not github.release(TAG).assets and run.poll() is None:
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
    assert "stub removed" in publish().stdout
    assert_whole(github, project)


def test_credentials(publish, github):
    assert "HTTP 401: Bad credentials" in publish(code=3, GITHUB_TOKEN="wrong").stderr
    assert "contents: write" in publish(code=3, GITHUB_TOKEN=github.read_token).stderr
    assert "set GITHUB_TOKEN" in publish(code=3, GITHUB_TOKEN="").stderr
    assert "line break" in publish(code=3, GITHUB_TOKEN=github.token + "\nX: y").stderr
    assert "acme/other: HTTP 404" in publish("--repository", "acme/other", code=3).stderr
    assert "OWNER/NAME" in publish("--repository", "acme/demo/../x", code=2).stderr
    assert "no repository is named" in publish(code=2, GITHUB_REPOSITORY="").stderr
    publish(GITHUB_TOKEN="", GH_TOKEN=github.token + "\n")


def test_https_needs_a_trusted_certificate(project):
    with GitHub(tls=True) as github:
        github.add_release(TAG)
        assert "certificate" in tebuild("publish", "--tag", TAG, cwd=project, env=github.env, code=3).stderr
        assert github.calls == []
        trusting = github.env | {"SSL_CERT_FILE": github.certificate, "CURL_CA_BUNDLE": ""}
        tebuild("publish", "--tag", TAG, cwd=project, env=trusting)
        assert_whole(github, project)


def test_an_immutable_release_is_refused_unless_it_is_complete(publish, github):
    release = github.release(TAG)
    release.immutable = True
    assert "is an immutable release" in publish(code=1).stderr
    assert github.writes() == []
    release.immutable = False
    publish()
    release.immutable = True
    publish()


def test_create_drafts_uploads_and_then_publishes(publish, github, project):
    github.releases.clear()
    github.immutable = True
    assert "has no release with the tag v1.2.0 (HTTP 404)" in publish(code=1).stderr
    github.inject("lost-answer", on="create")
    github.inject(401, on="upload", after=3)
    publish("--create", code=3)
    assert all(release.draft for release in github.releases)
    publish("--create")
    assert github.writes()[-1] == "update" and github.release(TAG).immutable
    assert not github.release(TAG).prerelease
    assert_whole(github, project)


def test_create_needs_the_tag_and_marks_a_prerelease(publish, github, project):
    build_all(project, version="1.3.0rc1")
    assert "has no tag v1.3.0rc1" in publish("--create", tag="v1.3.0rc1", code=1).stderr
    github.tags.add("v1.3.0rc1")
    publish("--create", tag="v1.3.0rc1")
    assert github.release("v1.3.0rc1").prerelease


@pytest.mark.parametrize(
    "args", [[], ["--create", "--only", "arch=x86_64"], ["--create", "--set", "arch=x86_64"]]
)
def test_a_draft_is_found_on_a_later_page_and_only_a_whole_set_publishes_it(publish, github, args):
    github.release(TAG).draft = True
    for number in range(120):
        github.add_release(f"v0.{number}")
    assert "still a draft" in publish(*args).stderr
    assert github.release(TAG).draft and EXTENSION_ASSET in github.names(TAG)


@pytest.mark.parametrize("most", [10, 2])
def test_create_works_where_a_long_page_of_releases_times_out(project, most):
    with GitHub() as github:
        github.most_releases_in_time = most
        for minor in range(12):
            github.add_release(f"v0.{minor}.0")
        github.tags.add(TAG)
        tebuild("publish", "--tag", TAG, "--create", cwd=project, env=github.env)
        assert github.names(TAG) == ASSETS and not github.release(TAG).draft
