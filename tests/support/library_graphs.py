"""Random graphs of libraries, modules and programs, in which names repeat."""

import random
import shutil
from dataclasses import dataclass, field

from .linked_project import LinkedProject, answer_of
from .wheels import findings_of

NAMES = ["k", "m", "zstd", "z"]  # the last two are also the names of libraries of the system
LINKERS = [name for name in ("bfd", "gold", "lld") if shutil.which(f"ld.{name}")]
FOLDERS = ["p", "p/lib", "p/avx2", "p/generic"]


@dataclass(eq=False)
class Node:
    function: str
    file: str
    soname: str = ""
    is_prebuilt: bool = False
    needs: list = field(default_factory=list)

    def closure(self):
        return {self}.union(*(each.closure() for each in self.needs))


def choose_needs(random, libraries, own_name):
    """One process has one function of a name, so the build tree works only if no two of a graph share it."""
    needs, loaded = [], {own_name: None}
    for library in random.sample(libraries, min(len(libraries), random.randint(1, 3))):
        more = {each.function: each for each in library.closure()}
        if all(loaded.get(name, each) is each for name, each in more.items()):
            needs.append(library)
            loaded |= more
    return needs


def link(project, random, node, flags):
    for each in node.needs:
        folder, _, name = each.file.rpartition("/")
        flags += f" -Wl,-rpath,{random.choice(['{project}', '{project}', '$ORIGIN/..'])}/{folder} "
        by_name = f"-L{folder} -l:{name}" if len(node.needs) == 1 else f"{{project}}/{each.file}"
        flags += random.choice([by_name, f"{{project}}/{each.file}"])
    flags += f" -fuse-ld={random.choice(LINKERS)} -Wl,--{random.choice(['enable', 'disable'])}-new-dtags"
    flags += random.choice(["", " -Wl,--build-id=none", " -g"])
    calls = [each.function for each in node.needs]
    # Few values, so that binaries often have the same code and differ only in what they were linked with.
    value = random.randint(10, 10**6) if node.is_prebuilt else random.randint(1, 3)
    project.link(node.file, node.function, value, calls, flags, watched=not node.is_prebuilt)


def add_library(project, random, number, libraries):
    name = random.choice(NAMES)
    soname = random.choice([f"lib{name}.so.1", f"lib{name}.so.1", f"lib{name}_.so", ""])
    node = Node(f"of_{name}", f"{number}/{soname or f'lib{name}_.so'}", soname, random.random() < 0.25)
    node.needs = choose_needs(random, libraries, node.function) if random.random() < 0.6 else []
    link(project, random, node, f"-Wl,-soname,{soname}" if soname else "")
    if soname and random.random() < 0.3:
        project.shell(f"cd {number} && mv {soname} {soname}.2.3 && ln -s {soname}.2.3 {soname}")
    return node


def install(project, random, node, copy):
    """Changes a copy as an install step may: another RPATH or none, and no symbols."""
    steps = [
        "true",
        "strip --strip-unneeded",
        "patchelf --remove-rpath",
        "patchelf --set-rpath '$ORIGIN/none'",
    ]
    project.shell(f"cp -L {node.file} {copy} && {random.choice(steps)} {copy}")
    return copy


def member_for(random, node, libraries):
    """Where another library may have the same code, only the last folder tells the two apart."""
    if any(each is not node and each.function == node.function and each.needs for each in libraries):
        return f"p/{node.file}"
    name = node.file.partition("/")[2]
    return f"{random.choice(FOLDERS)}/{random.choice([node.file, name, name, name.removesuffix('.1')])}"


def check_graph(seed, folder, patch):
    rng = random.Random(seed)
    project = LinkedProject(folder, patch)
    libraries, used, members, expected = [], set(), {}, {}
    for number in range(rng.randint(3, 7)):
        libraries.append(add_library(project, rng, number, libraries))
    for number in range(rng.randint(2, 4)):
        is_program = rng.random() < 0.4
        name = f"tool{number}" if is_program else f"module{number}.so"
        node = Node("main" if is_program else "answer", f"top{number}/{name}")
        node.needs = choose_needs(rng, libraries, node.function)
        link(project, rng, node, rng.choice(["", "-no-pie"]) if is_program else "")
        place = rng.choice([*FOLDERS, *(["p-1.0.data/scripts"] * 2 if is_program else [])])
        members[f"{place}/{name}"] = install(project, rng, node, f"top{number}/installed")
        expected[f"{place}/{name}"] = answer_of(project.folder / node.file)
        used |= node.closure()
    for node in libraries:
        # Nothing tells what a prebuilt library needs if no link opened it, and it has lost its RPATH.
        if rng.random() < 0.6 and (node in used or not node.is_prebuilt):
            members[member_for(rng, node, libraries)] = install(project, rng, node, f"{node.file}.installed")

    site = project.repair(members, strip=rng.random() < 0.5, keeps_build=rng.random() < 0.5)
    files = {each: site / each.replace("p-1.0.data/scripts", "../../../bin") for each in expected}
    assert {member: answer_of(file) for member, file in files.items()} == expected, f"seed {seed}"
    if modules := [member for member in expected if member.endswith(".so")]:
        together = answer_of(*map(files.get, modules))
        assert together.split() == list(map(expected.get, modules)), f"seed {seed}, in one process"
    assert findings_of(project.wheel, severity="error") == [], f"seed {seed}"
