"""Random releases and machines. `inspect` says what runs, and the real installers say what is installed."""

import collections
import functools
import json
import random
import re

from support import tebuild
from support.gpu_release import PYTHON, build_release, write_release
from support.index_user import CUDA_OF_DRIVER, User, sections_of, which, write_other_indexes
from support.static_site import serve_folder
from support.wheels import ARCH, OTHER_ARCH

STACKS = [("2.8.0", "12.8"), ("2.11.0", "12.8"), ("2.11.0", "13.0"), ("none", "12.8"), ("none", "13.0")]
SPELLABLE = [
    "75",
    "80",
    "86",
    "80;90",
    "80+PTX",
    "90",
    "90a",
    "90+PTX",
    "100",
    "90;100",
    "100;120+PTX",
    "120",
]
FIRST_DRIVERS = {75: 525, 80: 525, 86: 525, 89: 525, 90: 525, 100: 570, 103: 580, 120: 570, 121: 580}


def random_tuples(chance):
    has_torch = chance.random() < 0.6
    stacks = [stack for stack in STACKS if (stack[0] != "none") == has_torch]
    names_gpus = chance.random() < 0.3
    tuples = []
    for torch, cuda in chance.sample(stacks, chance.randint(1, 2)):
        for sm in chance.sample([*SPELLABLE, "100a"], chance.randint(2, 4)):
            row = {"torch": torch, "cuda": cuda, "sm": sm}
            word = sm.lower().replace(";", ".").replace("+", "")
            if sm in SPELLABLE and chance.random() < 0.55:
                row["label"] = f"cu{cuda[:2]}_sm{word}"
            elif names_gpus:
                row["local"] = f"sm{word}"
            others = [{"python": "3.10" if PYTHON != "3.10" else "3.12"}, {"arch": OTHER_ARCH}]
            tuples += [row | place for place in chance.choices([[{}], [{}, *others], others], [5, 2, 1])[0]]
    for row in tuples:
        if row.get("arch", ARCH) == "aarch64" and row["sm"].startswith("8"):
            row.pop("label", None)  # Jetson Orin would accept it
    chance.shuffle(tuples)
    return tuples


@functools.cache
def oldest_drivers(wheel):
    gpus = json.loads(tebuild("inspect", "--json", wheel).stdout)["gpus"]
    return {gpu["sm"]: gpu["oldest_driver"] for gpu in gpus if gpu["runs"] != "no"}


class Trial:
    """A site that was written twice, the second time with more wheels."""

    def __init__(self, folder, url, chance):
        self.folder, self.url, self.counts = folder, url, collections.Counter()
        self.users, self.by_pip = {}, {}
        write_other_indexes(folder)
        tuples = random_tuples(chance)
        self.rows, self.earlier = {}, []
        for number, some in enumerate([tuples[: len(tuples) // 2], tuples]):
            project = folder / f"project{number}"
            write_release(project, some, {"torch_index": url + "{cuda_tag}"})
            self.rows = build_release(project, requires=lambda row: ["helper"])
            tebuild("index", "--out", folder / "site", "--base-url", url + "site", cwd=project)
            self.earlier = self.earlier or sections_of(folder / "site")
        self.sections = sections_of(folder / "site")

    def installed(self, command, stack, sm, driver):
        """The row whose wheel the command installs, or None. A user's earlier wheel stays until then."""
        if stack not in self.users:
            self.users[stack] = User(self.folder / "-".join(stack), self.url + "pypi")
        if command in self.by_pip:  # pip does not look at the GPU
            return self.by_pip[command]
        user = self.users[stack]
        row = self.rows[user.note()] if user.run(command, sm, driver).returncode == 0 else None
        if row:
            assert (user.packages / "helper").exists(), command
            assert "torch" not in row or user.torch() == f"{stack[0]}+cu{stack[1].replace('.', '')}", command
        if command.startswith("pip"):
            self.by_pip[command] = row
        self.counts[command.split()[0]] += 1
        return row

    def check(self, stack, sm, driver, installer):
        torch, cuda = stack
        case = f"{installer} with torch {torch}, CUDA {cuda}, sm_{sm} and driver {driver}"

        def runs(row):
            is_for_here = row and (row["python"], row["arch"], row.get("torch", "none")) == (
                PYTHON,
                ARCH,
                torch,
            )
            return is_for_here and oldest_drivers(row["file"]).get(sm, driver + 1) <= driver

        def is_offered(row):
            gpus = row["sm"].replace("+PTX", "").replace("a", "").split(";")
            is_taken = "label" not in row or (installer == "uv" and str(sm) in gpus)
            return is_taken and runs(row) and row["cuda"] == cuda

        must_find = any(map(is_offered, self.rows.values()))
        on_page = False
        for section in [*self.earlier, *self.sections]:
            if section.framework != torch or section.cuda not in (cuda, ""):
                continue
            is_current, is_promised = section in self.sections, section.promises(installer, sm, driver)
            if installer != "uv" and not is_promised:
                continue
            row = self.installed(section.command(installer), stack, sm, driver)
            assert not is_promised or (runs(row) and section.cuda in (row["cuda"], "")), f"{case}: {section}"
            assert not row or "label" not in row or runs(row), f"{case}: {row}"
            assert is_promised or not is_current or not runs(row), f"{case}: {row} is not in {section}"
            must_find = must_find or runs(row)
            on_page = on_page or (is_current and is_promised)
        assert on_page or not must_find, case

        tag = "cu" + cuda.replace(".", "")
        machine = ["--python", PYTHON, "--gpu", sm, "--driver", driver, "--installer", installer]
        machine += ["--torch", "none" if torch == "none" else f"{torch}+{tag}"]
        fit = which(self.url + "site/", *machine)["fit"]
        assert fit or not must_find, case
        if fit:
            row = self.installed(fit["command"], stack, sm, driver)
            assert runs(row) and fit["wheels"] == [row["file"].name], f"{case}: {fit} gave {row}"
            self.counts["variant" if "label" in row else "plain"] += 1
        self.counts["found" if fit else "none"] += 1


def check_random_release(folder, seed, machines):
    """Returns how often each outcome was met."""
    chance = random.Random(seed)
    with serve_folder(folder) as server:
        trial = Trial(folder, server.url, chance)
        stacks = sorted({(row.get("torch", "none"), row["cuda"]) for row in trial.rows.values()})
        built_for = [int(sm) for row in trial.rows.values() for sm in re.findall(r"\d+", row["sm"])]
        for _ in range(machines):
            stack, sm = chance.choice(stacks), chance.choice(chance.choice([built_for, list(FIRST_DRIVERS)]))
            driver = chance.choice([driver for driver in CUDA_OF_DRIVER if driver >= FIRST_DRIVERS[sm]])
            for installer in ("pip", "uv", "pyproject"):
                trial.check(stack, sm, driver, installer)
    return trial.counts
