"""A program that says whether real pip installs a wheel, or whether the module named in its argument imports.

It answers a path with a refusal, each a line of JSON. Each attempt runs in a fork, which is quick and may crash.
"""

import importlib
import json
import os
import pkgutil
import signal
import sys
import tempfile
import traceback
import zipfile

PIP_OPTIONS = [
    "--isolated",
    "--no-index",
    "--no-deps",
    "--no-cache-dir",
    "--no-compile",
    "--ignore-installed",
]
PIP_OPTIONS += ["--disable-pip-version-check", "--quiet", "--use-deprecated=legacy-certs"]


def failure_of(attempt, *arguments):
    """What a failed attempt printed, or "" if it returned a false value."""
    with tempfile.TemporaryFile() as output:
        if (child := os.fork()) == 0:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            signal.alarm(60)
            failed = True
            try:
                failed = attempt(*arguments)
            except BaseException:
                traceback.print_exc()
            sys.stderr.flush()
            os._exit(bool(failed))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        text = output.read().decode(errors="replace")[-600:]
    return "" if status == 0 else f"signal {-status}" if status < 0 else f"exit {status}: {text}"


def import_module(wheel, folder):
    zipfile.ZipFile(wheel).extractall(folder)
    sys.path.insert(0, folder)
    importlib.import_module(sys.argv[1])


def load_pip():
    """Imports all of pip, so that no fork has to, and returns a function that installs."""
    for module in pkgutil.walk_packages(importlib.import_module("pip._internal").__path__, "pip._internal."):
        importlib.import_module(module.name)
    main = importlib.import_module("pip._internal.cli.main").main
    return lambda wheel, folder: main(["install", *PIP_OPTIONS, "--prefix", folder, wheel])


if __name__ == "__main__":
    attempt = import_module if sys.argv[1:] else load_pip()
    for line in sys.stdin:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(failure_of(attempt, json.loads(line), folder)), flush=True)
