"""The proxy's process: server.py FOLDER LISTENER. It ends when its input does.

It reads https requests with certificates of its own, which only this container trusts.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

FILES = "files.json"
JOURNAL = "refused.txt"
AUTHORITY = "authority.pem"
TLS_HANDSHAKE = b"\x16"
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
# Python verifies strictly from 3.13, and then needs each of these extensions.
CONFIG = """
[req]
distinguished_name = none
[none]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
"""
HOST_EXTENSIONS = "subjectAltName = {}:{}\nauthorityKeyIdentifier = keyid\nextendedKeyUsage = serverAuth\n"


def comparable(url: str) -> str:
    """Clients differ in what they escape, and in whether they name the usual port."""
    parts = urlsplit(url)
    port = parts.port or {"https": 443}.get(parts.scheme, 80)
    return f"{parts.scheme}://{parts.hostname}:{port}{unquote(parts.path)}?{unquote(parts.query)}"


def find_openssl() -> str:
    """conda-forge's Python brings the program. Returns "" if there is none."""
    return (
        shutil.which("openssl", path=Path(sys.executable).resolve().parent) or shutil.which("openssl") or ""
    )


def openssl(folder: Path, *arguments: str | Path) -> None:
    subprocess.run([find_openssl(), *arguments], cwd=folder, check=True, capture_output=True)


def make_authority(folder: Path) -> None:
    (folder / "openssl.cnf").write_text(CONFIG)
    options = ["-config", "openssl.cnf", "-extensions", "authority", "-subj", "/CN=tebuild", "-days", "365"]
    if find_openssl():
        openssl(folder, "req", "-x509", *NEW_KEY, *options, "-keyout", "authority.key", "-out", AUTHORITY)


def context_for(host: str, folder: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        key, request, extensions, signed = (Path(scratch, name) for name in ("key", "csr", "ext", "crt"))
        extensions.write_text(HOST_EXTENSIONS.format("IP" if re.fullmatch(r"[\d.]+", host) else "DNS", host))
        options = ["-config", "openssl.cnf", "-subj", "/CN=host"]
        openssl(folder, "req", "-new", *NEW_KEY, *options, "-keyout", key, "-out", request)
        options = ["-CA", AUTHORITY, "-CAkey", "authority.key", "-set_serial", f"0x{os.urandom(8).hex()}"]
        openssl(folder, "x509", "-req", *options, "-in", request, "-extfile", extensions, "-out", signed)
        context.load_cert_chain(signed, key)
    return context


class Handler(BaseHTTPRequestHandler):
    server: Any  # the proxy's folder

    def log_message(self, *_: Any) -> None:
        pass

    def note(self, url: str) -> None:
        with (self.server / JOURNAL).open("a", errors="replace") as journal:
            journal.write(url + "\n")

    def start_tls(self, host: str) -> None:
        """Without a `host`, the client thinks that it has reached the server, and names it in its hello."""

        def choose(connection: Any, name: str | None, _: Any) -> None:
            connection.context = context_for(name or "localhost", self.server)

        context = context_for(host or "localhost", self.server)
        context.sni_callback = None if host else choose
        self.request = context.wrap_socket(self.request, server_side=True)
        self.setup()

    def handle(self) -> None:
        if self.request.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
            self.start_tls("")
        self.handle_one_request()
        if isinstance(self.request, ssl.SSLSocket):
            self.request.unwrap()  # some clients take an end without TLS's own as an error

    def do_CONNECT(self) -> None:
        host = self.path.rpartition(":")[0]
        self.send_response(200)
        self.end_headers()
        try:
            self.start_tls(host)
        except (OSError, subprocess.CalledProcessError):
            return self.note(f"https://{host}/")
        self.handle_one_request()

    def do_GET(self) -> None:
        scheme = "https" if isinstance(self.request, ssl.SSLSocket) else "http"
        url = f"{scheme}://{self.headers['Host']}{self.path}" if self.path.startswith("/") else self.path
        file = json.loads((self.server / FILES).read_text()).get(comparable(url))
        if not file:
            self.note(url)
        self.send_response(200 if file else 404)
        self.send_header("Content-Length", str(os.path.getsize(file) if file else 0))
        self.end_headers()
        if file and self.command != "HEAD":
            with open(file, "rb") as contents:
                shutil.copyfileobj(contents, self.wfile)

    do_HEAD = do_POST = do_GET


def answer(client: socket.socket, folder: Any) -> None:
    with client, contextlib.suppress(OSError, ValueError):
        Handler(client, ("", 0), folder)


def serve(listener: socket.socket, folder: Path) -> None:
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0], folder), daemon=True).start()


if __name__ == "__main__":
    arguments = (socket.socket(fileno=int(sys.argv[2])), Path(sys.argv[1]))
    threading.Thread(target=serve, args=arguments, daemon=True).start()
    sys.stdin.read()
