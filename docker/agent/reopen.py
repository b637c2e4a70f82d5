"""A shell in the container of a task that failed. The container has been started again, with no process."""

from __future__ import annotations

import os
import shutil

from . import history, proxy
from .build import toolchain
from .tasks.build import ReopenRequest
from .tasks.common import Done


def shell(request: ReopenRequest) -> Done:
    folder, env = history.place()
    terminal = {name: value for name, value in os.environ.items() if name == "TERM"}
    os.environ.clear()
    os.environ.update(env | terminal, HISTFILE=str(history.COMMANDS))
    toolchain.resume()
    if proxy.FOLDER.exists():
        proxy.start()
    os.chdir(folder if os.path.isdir(folder) else "/")
    script = request["script"]
    if not shutil.which("bash"):
        os.execv("/bin/sh", ["sh", *(["-c", script] if script else [])])
    # An image's own start-up files could undo the task's variables. Bash drops PS1 unless it is interactive.
    os.environ["PS1"] = r"\w\$ "
    os.execvp("bash", ["bash", "--norc", *(["-c", f"history -r; {script}"] if script else ["-i"])])
