"""Plays a GitHub Actions workflow on this machine: its own `run:` steps, conditions, matrices and outputs.

Every job gets a fresh folder, as on a runner, so wheels travel only through artifacts. The
actions that tebuild's workflows use are imitated from their documentation; any other is an error. twine
stands in for PyPA's, and uploads only to loopback.
"""

import hashlib
import json
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from support import clean_environment

# actionlint 1.7 does not know this key of `concurrency`.
UNKNOWN_QUEUE = 'unexpected key "queue" for "concurrency" section'
WORKFLOW = ".github/workflows/wheels.yml"
# The player leaves the install step out, so this is never fetched.
INSTALL = "--install=https://example.invalid/tebuild-0.1.0-py3-none-any.whl"
TOKEN = re.compile(r"\s*('(?:[^']|'')*'|[A-Za-z_.][\w.-]*(?:\[\d+\])?\(?|\d+|&&|\|\||[=!>]=|[!(),])")
EMBEDDED = re.compile(r"\$\{\{((?:'(?:[^']|'')*'|[^'}])*)\}\}")
OPERATORS = {"&&": "and", "||": "or", "!": "not"}
STATUS_FUNCTION = re.compile(r"\b(always|cancelled)\(")


def lint(folder):
    for command in (
        ["actionlint", "-ignore", UNKNOWN_QUEUE],
        ["zizmor", "--offline", "--strict-collection", "--persona=pedantic", "."],
    ):
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=clean_environment())
        assert result.returncode == 0, result.stdout + result.stderr


def on_hosted_runner(caller, checkout, github, env=None, workflow=WORKFLOW):
    """Real builds, with a root Docker, an unprivileged caller and an empty cache folder for each job."""
    folder = Path(tempfile.mkdtemp(dir=caller.folder))
    caller.own(folder)
    env = {**caller.env, **(env or {})}
    return Runner(checkout / workflow, checkout, folder, github, caller.binary.parent, env, caller=caller)


def look_up(contexts, path):
    value = contexts
    for key in re.findall(r"[\w-]+", path):
        if isinstance(value, list):
            value = dict(enumerate(value)).get(int(key), "")
        else:
            value = value.get(key, "") if isinstance(value, dict) else ""
    return value


def evaluate(expression, contexts):
    tokens = TOKEN.findall(expression)
    assert "".join(tokens).replace(" ", "") == expression.replace(" ", ""), f"cannot read {expression}"
    words = []
    for token in tokens:
        if token.startswith("'"):
            words.append(repr(token[1:-1].replace("''", "'")))
        elif token.startswith("."):  # a property of what a function returned
            words.append(f".get({token[1:]!r}, '')")
        elif token[0].isalpha() and not token.endswith("("):
            words.append(f"look_up({token!r})")
        else:
            words.append(OPERATORS.get(token, token))
    functions = {
        "look_up": lambda path: look_up(contexts, path),
        "always": lambda: True,
        "cancelled": lambda: False,
        "fromJSON": json.loads,
        "toJSON": lambda value: "null" if value == "" else json.dumps(value),
        "join": lambda items, separator: separator.join(items),
        "format": str.format,
        "startsWith": str.startswith,
    }
    return eval(" ".join(words), {"__builtins__": {}}, functions)


def fill_in(value, contexts):
    if isinstance(value, dict):
        return {key: fill_in(item, contexts) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if whole := EMBEDDED.fullmatch(value):
        return evaluate(whole[1], contexts)
    return EMBEDDED.sub(lambda match: str(evaluate(match[1], contexts)), value)


def should_run(condition, contexts, all_is_well):
    expression = EMBEDDED.sub(r"\1", condition or "1")
    return (all_is_well or STATUS_FUNCTION.search(expression)) and evaluate(expression, contexts)


def read_outputs(path):
    outputs, lines = {}, iter(path.read_text().splitlines())
    for line in lines:
        name, form, rest = re.fullmatch(r"(.*?)(=|<<)(.*)", line).groups()
        outputs[name] = rest if form == "=" else "\n".join(iter(lines.__next__, rest))
    return outputs


@dataclass
class JobRun:
    job: str
    name: str
    folder: Path
    result: str = "success"
    log: str = ""
    seconds: float = 0
    depth: int = 0  # of the checkout that it asked for
    ref: str = ""  # likewise
    outputs: dict = field(default_factory=dict)


class Runner:
    """`checkout` stands for the repository, and `env` for what the runner sets. The install step is left
    out: `path` is a folder that holds a `tebuild`. `on_job` may prepare each job's temporary folder.
    With `caller`, an engines.HostedRunner, the steps run as that user."""

    def __init__(self, workflow, checkout, folder, github, path, env=None, on_job=None, caller=None):
        self.caller = caller
        self.workflow = yaml.safe_load(workflow.read_text())
        self.checkout, self.folder, self.github, self.on_job = checkout, folder, github, on_job
        self.env = clean_environment({**github.env, "GITHUB_ACTIONS": "true", **(env or {})})
        self.env["PATH"] = f"{path}:{self.env['PATH']}"
        del self.env["GITHUB_TOKEN"]
        self.runs, self.artifacts, self.cache_keys = [], {}, []
        self.caches = None  # a dict makes it keep what jobs save: a folder for each key, oldest first
        self.job_env = {}  # more variables, by job
        self.attested, self.pages = [], folder / "pages"

    def play(self, event_name, inputs=None, **github):
        """Returns each job's result. `github` adds to that context: event=..., ref_name=..."""
        triggers = self.workflow[True]  # YAML 1.1 reads `on` as true
        assert event_name in triggers
        assert not inputs or set(inputs) <= set(triggers[event_name]["inputs"])
        self.runs, self.artifacts = [], {}
        github = {"event_name": event_name, "run_id": 1, "run_attempt": 1, **github}
        github.setdefault("repository", self.github.repository)
        self.contexts = {"github": github, "inputs": inputs or {}}
        self.done = self.play_jobs(self.workflow, self.contexts)
        return {name: job["result"] for name, job in self.done.items()}

    def rerun(self, job):
        """Plays one job of the last run again, and those that wait for it. The artifacts stay."""
        again = {job}
        for name, other in self.workflow["jobs"].items():
            if again & set(other.get("needs", [])):
                again.add(name)
        self.runs = []
        self.contexts["github"]["run_attempt"] += 1
        kept = {name: result for name, result in self.done.items() if name not in again}
        self.done = self.play_jobs(self.workflow, self.contexts, kept)
        return {name: self.done[name]["result"] for name in again}

    def play_jobs(self, workflow, contexts, kept=()):
        contexts["env"] = fill_in(workflow.get("env", {}), contexts)
        done = dict(kept)
        for name, job in workflow["jobs"].items():
            if name in kept:
                continue
            needs = {other: done[other] for other in job.get("needs", [])}
            job = {"permissions": workflow["permissions"], **job}
            job["env"] = workflow.get("env", {}) | job.get("env", {})  # again, with the job's token
            done[name] = self.play_job(name, job, {**contexts, "needs": needs})
        return done

    def play_call(self, job, contexts):
        called = yaml.safe_load((self.checkout / job["uses"]).read_text())
        inputs = fill_in(job.get("with", {}), contexts)
        done = self.play_jobs(called, {"github": contexts["github"], "inputs": inputs})
        outputs = (called[True]["workflow_call"] or {}).get("outputs", {})
        return {
            "result": "failure" if any(each["result"] == "failure" for each in done.values()) else "success",
            "outputs": {name: fill_in(output["value"], {"jobs": done}) for name, output in outputs.items()},
        }

    @property
    def log(self):
        return "\n".join(f"=== {run.name}: {run.result}\n{run.log}" for run in self.runs)

    def play_job(self, name, job, contexts):
        all_is_well = all(needed["result"] == "success" for needed in contexts["needs"].values())
        if not should_run(job.get("if"), contexts, all_is_well):
            return {"result": "skipped"}
        if "uses" in job:
            return self.play_call(job, contexts)
        rows = fill_in(job["strategy"]["matrix"], contexts)["include"] if "strategy" in job else [{}]
        assert 0 < len(rows) <= 256, "GitHub refuses this matrix"
        runs = []
        for row in rows:
            runs.append(self.play_row(name, job, {**contexts, "matrix": row, "steps": {}}))
            if runs[-1].result != "success" and job.get("strategy", {}).get("fail-fast", True):
                break
        failed = any(run.result != "success" for run in runs) and not job.get("continue-on-error")
        # A row's empty output does not replace another's.
        outputs = runs[-1].outputs | {
            key: value for run in runs for key, value in run.outputs.items() if value
        }
        return {"result": "failure" if failed else "success", "outputs": outputs}

    def play_row(self, name, job, contexts):
        assert fill_in(job["runs-on"], contexts)
        run = JobRun(name, fill_in(job["name"], contexts), self.folder / "job")
        self.runs.append(run)
        shutil.rmtree(run.folder, ignore_errors=True)
        (run.folder / "temp").mkdir(parents=True)
        (run.folder / "work").mkdir()
        if self.on_job:
            self.on_job(run.folder / "temp")
        may_write = job["permissions"].get("contents") == "write"
        token = self.github.token if may_write else self.github.read_token
        contexts["github"] = {**contexts["github"], "token": token, "job": name}
        # Not "github-hosted", so the steps that free disk and add swap never run on this machine.
        arch = "ARM64" if "-arm" in str(fill_in(job["runs-on"], contexts)) else "X64"
        contexts["runner"] = {"temp": str(run.folder / "temp"), "arch": arch, "environment": "self-hosted"}
        contexts["env"] = contexts["env"] | fill_in(job.get("env", {}), contexts)
        for step in job["steps"]:
            wanted = should_run(step.get("if"), contexts, run.result == "success")
            if wanted and step.get("name") != "Install tebuild":
                contexts["steps"][step.get("id")] = self.play_step(step, contexts, run)
        run.outputs = fill_in(job.get("outputs", {}), contexts)
        return run

    def play_step(self, step, contexts, run):
        if "uses" in step:
            action = re.sub(r"\W", "_", re.fullmatch(r"(?:actions|pypa)/(.*)@[0-9a-f]{40}", step["uses"])[1])
            outputs = getattr(self, "use_" + action)(run, fill_in(step["with"], contexts))
            return {"outcome": "success", "outputs": outputs}
        assert "${{" not in step["run"], "values must reach a script through `env`"
        outputs = run.folder / "outputs"
        outputs.write_text("")
        env = {
            **self.env,
            **self.job_env.get(run.job, {}),
            **{k: str(v) for k, v in {**contexts["env"], **fill_in(step.get("env", {}), contexts)}.items()},
            "RUNNER_TEMP": contexts["runner"]["temp"],
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_PATH": str(run.folder / "path"),
            "GITHUB_STEP_SUMMARY": str(run.folder / "summary.md"),
        }
        if (run.folder / "path").exists():
            env["PATH"] = f"{(run.folder / 'path').read_text().strip()}:{env['PATH']}"
        folder = fill_in(step.get("working-directory", run.folder / "work"), contexts)
        self.execute(["bash", "-e", "-c", step["run"]], folder, env, run)
        return {"outcome": run.result, "outputs": read_outputs(outputs)}

    def execute(self, command, folder, env, run):
        started = time.monotonic()
        if self.caller:
            self.caller.own(run.folder)
        identity = self.caller.identity if self.caller else {}
        result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, **identity)
        run.seconds += time.monotonic() - started
        run.log += f"$ {command[-1]}\n{result.stdout}{result.stderr}"
        if result.returncode != 0:
            run.result = "failure"

    def use_checkout(self, run, inputs):
        run.ref = inputs.get("ref", "")
        assert not run.ref or run.ref.removeprefix("refs/tags/") in self.github.tags
        run.depth = inputs.get("fetch-depth", 1)
        shutil.copytree(self.checkout, run.folder / "work", symlinks=True, dirs_exist_ok=True)

    def use_cache_restore(self, run, inputs):
        prefixes = (inputs["key"], inputs.get("restore-keys", inputs["key"]))
        if found := [key for key in self.caches or {} if key.startswith(prefixes)]:
            shutil.copytree(self.caches[found[-1]], inputs["path"], dirs_exist_ok=True)
        return {"cache-primary-key": inputs["key"]}

    def use_cache_save(self, run, inputs):
        self.cache_keys.append(inputs["key"])
        if self.caches is not None and inputs["key"] not in self.caches and Path(inputs["path"]).exists():
            self.caches[inputs["key"]] = shutil.copytree(
                inputs["path"], self.folder / "caches" / hashlib.sha256(inputs["key"].encode()).hexdigest()
            )

    def use_upload_artifact(self, run, inputs):
        """Paths are kept from the first wildcard on."""
        assert inputs.get("overwrite") or inputs["name"] not in self.artifacts
        root, wildcard, rest = inputs["path"].partition("/*")
        stored = self.folder / "artifacts" / inputs["name"]
        shutil.rmtree(stored, ignore_errors=True)
        for found in Path(root).glob("*" + rest if wildcard else "*"):
            for file in [path for path in (found, *found.rglob("*")) if path.is_file()]:
                (stored / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, stored / file.relative_to(root))  # permissions are lost
                self.artifacts[inputs["name"]] = stored

    def use_download_artifact(self, run, inputs):
        if "name" in inputs:
            shutil.copytree(self.artifacts[inputs["name"]], run.folder / "work" / inputs["path"])
            return
        assert inputs["pattern"], "an empty pattern fetches every artifact"
        pattern = inputs["pattern"].replace(".", r"\.").replace("*", ".*").replace("@(", "(")
        names = [name for name in self.artifacts if re.fullmatch(pattern, name)]
        for name in names:
            is_flat = inputs.get("merge-multiple") or len(names) == 1
            shutil.copytree(
                self.artifacts[name], Path(inputs["path"], "" if is_flat else name), dirs_exist_ok=True
            )

    def use_attest(self, run, inputs):
        self.attested += Path(inputs["subject-checksums"]).read_text().splitlines()

    def use_gh_action_pypi_publish(self, run, inputs):
        assert (
            self.env["TWINE_REPOSITORY_URL"].startswith("http://127.0.0.1:")
            and "repository-url" not in inputs
        )
        assert "twine upload" not in run.log, "PyPA's action may run only once in a job"
        run.log += "$ twine upload\n"
        files = sorted((run.folder / "work" / inputs["packages-dir"]).iterdir())
        self.execute(["twine", "upload", "--non-interactive", *files], run.folder, self.env, run)

    def use_upload_pages_artifact(self, run, inputs):
        self.use_upload_artifact(run, inputs)

    def use_deploy_pages(self, run, inputs):
        """A deployment replaces the whole site."""
        shutil.rmtree(self.pages, ignore_errors=True)
        shutil.copytree(self.artifacts[inputs["artifact_name"]], self.pages)
