"""A proxy for a container that has no network. It notes each address that the build asks for.

It serves the files that it was given, and answers any other request with 404. It connects to nothing.
"""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from ..interpreter import SITE
from ..protocol import ROOT, Refusal, write_shell_script
from . import hook, server

FOLDER = ROOT / "proxy"
PROXY_VARIABLES = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"]
CA_VARIABLES = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"]
# The exit codes are those of each client for a 404.
CLIENTS = {"curl": 22, "wget": 8}
NOTE_ADDRESSES = 'for word; do case $word in http://*|https://*) printf "%s\\n" "$word" >> {};; esac; done'


def require_https(key: str) -> None:
    """Without openssl the proxy has no certificate, so it sees only the host of an https address."""
    if not server.find_openssl():
        raise Refusal(f"`{key}` needs openssl, which the row's image lacks", "install it in that image")


def start(files: Mapping[str, Path] | None = None) -> None:
    """Points this process's variables at a new proxy, which lives as long as the process does.

    `files` are added to those that it serves, by their addresses. The build's Python must be set up.
    """
    table = FOLDER / server.FILES
    if not FOLDER.exists():
        FOLDER.mkdir()
        table.write_text("{}")
        (FOLDER / server.JOURNAL).touch()
        server.make_authority(FOLDER)
    added = {server.comparable(url): str(file) for url, file in (files or {}).items()}
    table.write_text(json.dumps(json.loads(table.read_text()) | added))
    watched, lifeline = os.pipe()
    os.set_inheritable(lifeline, True)  # `tebuild shell` replaces this process
    with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
        command = [sys.executable, "-I", "-S", "-B", server.__file__, str(FOLDER), str(listener.fileno())]
        subprocess.Popen(
            command,
            stdin=watched,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        port = listener.getsockname()[1]
    os.close(watched)
    point_clients_at(port)


def point_clients_at(port: int) -> None:
    for name in ("no_proxy", "NO_PROXY", "all_proxy", "ALL_PROXY"):
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{port}"))
    if not (authority := FOLDER / server.AUTHORITY).exists():
        return
    (FOLDER / "wgetrc").write_text(f"ca_certificate = {authority}\n")
    os.environ.update(dict.fromkeys(CA_VARIABLES, str(authority)), WGETRC=str(FOLDER / "wgetrc"))
    os.environ[hook.VARIABLE] = f"{port} {authority}"
    load = f"exec(open({hook.__file__!r}).read(), {{'__name__': '__main__'}})"
    (SITE / "tebuild-proxy.pth").write_text(f"import os; {hook.VARIABLE!r} in os.environ and {load}\n")


def stand_in_for_missing_clients() -> None:
    """A user's machine has curl and wget, but a builder image need not. These only note the address."""
    for name, status in CLIENTS.items():
        script = NOTE_ADDRESSES.format(FOLDER / server.JOURNAL)
        write_shell_script(FOLDER / "bin" / name, f"{script}\nexit {status}")
    os.environ["PATH"] += f":{FOLDER / 'bin'}"


def refused() -> list[str]:
    """The addresses that were asked for and not served, in order and each once."""
    journal = FOLDER / server.JOURNAL
    return list(dict.fromkeys(journal.read_text(errors="replace").splitlines())) if journal.exists() else []
