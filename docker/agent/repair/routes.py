"""Works out the RPATH and the needed names with which the loader takes each binary to its targets."""

from __future__ import annotations

from collections.abc import Iterator
from posixpath import basename, dirname

from ..linker.search import ORIGIN
from ..protocol import Failure, send
from .layout import Binary, Layout


def load_order(root: Binary, layout: Layout) -> Iterator[tuple[Binary, str]]:
    """Yields each binary that is loaded with `root`, once for each of its needs, in the loader's order."""
    order = [root]
    for binary in order:
        for name, target in binary.targets.items():
            yield binary, name
            if (library := layout.binaries.get(target.path)) and library not in order:
                order.append(library)


def needs_moving(binary: Binary, layout: Layout) -> bool:
    """Whether it is a script that cannot reach its libraries from the folder of scripts."""
    folders = [layout.expand(entry, binary) for entry in binary.rpath]
    for name, (path, package_folder) in binary.targets.items() if binary.is_script else []:
        if path and not layout.can_reach(binary, path) and layout.reached(binary, binary.rpath, name) != path:
            return True
        if package_folder and package_folder not in folders:
            return True
    return False


def move(binary: Binary, member: str, layout: Layout) -> None:
    """Moves a binary into site-packages. Its RPATH goes on naming the same folders."""
    folders = {entry: layout.expand(entry, binary) for entry in binary.rpath if ORIGIN.match(entry)}
    send(
        "warning",
        f"{binary.member} needs site-packages, so it runs as {member} and has other files beside it",
    )
    del layout.binaries[binary.installed]
    binary.member, binary.installed = member, layout.site + member
    layout.binaries[binary.installed] = binary
    binary.rpath = [
        layout.entry_for(binary, folders[each]) if each in folders else each for each in binary.rpath
    ]


def need_by_path(binary: Binary, name: str, layout: Layout) -> None:
    """The last resort, where a search by name would end at another file."""
    path = binary.targets[name].path
    shown = layout.describe(path)
    if not layout.can_reach(binary, path):
        raise Failure(
            f"{binary.member} was linked with {shown}, and cannot reach site-packages from its folder",
            "install both in the package, or both in the wheel's data folder",
        )
    # glibc aborts if it has to check symbol versions of a library that was named by $ORIGIN.
    if binary.elf.needs_versions_of(name):
        raise Failure(
            f"{binary.member} was linked with {shown}, but the loader would give it another {basename(path)}",
            "give the two libraries different sonames",
        )
    binary.new_names[name] = layout.entry_for(binary, path)


def add_package_folders(binary: Binary, layout: Layout) -> None:
    for _, folder in binary.targets.values():
        is_there = any(layout.expand(entry, binary) == folder for entry in binary.rpath)
        if folder and not is_there and layout.can_reach(binary, folder):
            binary.rpath.append(layout.entry_for(binary, folder))


def route(binary: Binary, layout: Layout) -> None:
    """Adds as little as it can, and nothing that changes what another of the needs gets."""
    add_package_folders(binary, layout)
    # An RPATH also serves the libraries below, so it must not offer them a namesake of the system's.
    outside = {name for user, name in load_order(binary, layout) if not user.targets[name].path}
    settled = {name: layout.reached(binary, binary.rpath, name) for name in outside - set(binary.targets)}
    for name, target in binary.targets.items():
        reached = layout.reached(binary, binary.rpath, name)
        if not target.path or reached == target.path:
            settled[name] = reached
    for name, (path, package_folder) in binary.targets.items():
        if name in settled:
            continue
        file = basename(path)
        accepted = {path, f"{package_folder}/{file}"}
        entry = layout.entry_for(binary, dirname(path))
        others = [each for each in binary.rpath if each != entry]
        choices = [binary.rpath, [*others, entry], [entry, *others]] if layout.can_reach(binary, path) else []
        for rpath in choices:
            keeps_others = all(layout.reached(binary, rpath, each) == old for each, old in settled.items())
            if keeps_others and layout.reached(binary, rpath, file) in accepted:
                binary.rpath, settled[file] = rpath, layout.reached(binary, rpath, file)
                if file != name:
                    binary.new_names[name] = file
                break
        else:
            need_by_path(binary, name, layout)


def soname_of(binary: Binary) -> str:
    return basename(binary.installed) if binary.is_copy else binary.elf.soname


def is_other(path: str, other: str, layout: Layout) -> bool:
    """A wheel has no symbolic links, so it often has one library several times."""
    one, two = layout.binaries.get(path), layout.binaries.get(other)
    return path != other and not (one and two and one.elf.has_code_of(two.elf) and one.targets == two.targets)


def names_taken(binary: Binary, name: str, layout: Layout) -> list[str]:
    """The name that is asked for, then the soname. Once loaded, the library answers to both."""
    library = layout.binaries.get(binary.targets[name].path)
    return [
        binary.new_names.get(name, name),
        *([soname_of(library)] if library and soname_of(library) else []),
    ]


def separate_modules(layout: Layout) -> None:
    """The loader does not search for a name that it has loaded, and Python may import any two modules."""
    needs = [
        (binary, name, target.path)
        for binary in layout.binaries.values()
        for name, target in binary.targets.items()
        if target.path and not target.package_folder and not binary.elf.is_program
    ]
    paths: dict[str, set[str]] = {}
    for binary, name, path in needs:
        for taken in names_taken(binary, name, layout):
            paths.setdefault(taken, set()).add(path)
    for binary, name, path in needs:
        asked = binary.new_names.get(name, name)
        others = sorted(each for each in paths[asked] if is_other(path, each, layout))
        if not others or "/" in asked:
            continue
        if layout.can_reach(binary, path) and not binary.elf.needs_versions_of(name):
            need_by_path(binary, name, layout)
        else:
            warn_of_namesakes(binary, path, others[0], layout)


def separate_namesakes(root: Binary, layout: Layout) -> None:
    """Does the same among the libraries that one binary loads, where it is certain that both are loaded."""
    loaded = {soname_of(root): root.installed}
    by_linked_name: dict[str, Binary] = {}
    for binary, name in load_order(root, layout):
        path, package_folder = binary.targets[name]
        asked = binary.new_names.get(name, name)
        if (
            path
            and not package_folder
            and "/" not in asked
            and is_other(path, loaded.get(asked, path), layout)
        ):
            need_by_path(binary, name, layout)
        for taken in names_taken(binary, name, layout):
            loaded.setdefault(taken, path)
        if library := layout.binaries.get(path):
            first = by_linked_name.setdefault(name, library)
            if is_other(path, first.installed, layout) and first.elf.exports & library.elf.exports:
                warn_of_namesakes(root, path, first.installed, layout)


def warn_of_namesakes(binary: Binary, path: str, other: str, layout: Layout) -> None:
    """The project's own build has this fault too: a process takes each symbol from the first that has it."""
    wanted, first = layout.describe(path), layout.describe(other)
    send("warning", f"{binary.member} may use {first} in place of {wanted}; give them different names")
