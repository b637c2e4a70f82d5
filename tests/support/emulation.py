"""Lets the kernel start programs of the other arch, for as long as a test needs it."""

import contextlib
import os
import subprocess
from pathlib import Path

from .engines import FOREIGN, require

BINFMT = Path("/proc/sys/fs/binfmt_misc")


@contextlib.contextmanager
def registered_qemu():
    """Leaves the machine as it was."""
    entry, rule = BINFMT / f"qemu-{FOREIGN}", Path(f"/usr/lib/binfmt.d/qemu-{FOREIGN}.conf")
    with contextlib.ExitStack() as undo:
        if not entry.exists():
            require(os.getuid() == 0 and rule.exists(), "qemu-user-static, and root to register it")
            if not (BINFMT / "register").exists():
                subprocess.run(["mount", "-t", "binfmt_misc", "binfmt_misc", BINFMT], check=True)
                undo.callback(subprocess.run, ["umount", BINFMT], check=True)
            (BINFMT / "register").write_text(rule.read_text().strip())
            undo.callback(entry.write_text, "-1")
        yield
