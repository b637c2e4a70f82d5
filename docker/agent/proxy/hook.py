"""Runs as the build's Python starts, for clients that ignore proxies or bring their own certificates."""

from __future__ import annotations

import os
import socket
import ssl
from typing import Any

VARIABLE = "TEBUILD_PROXY"  # its port, and the file of its certificate


def is_remote(host: str | bytes | None) -> bool:
    name = os.fsdecode(host or "")
    return "." in name and name[-1].isalpha() and name != socket.gethostname()


def install(proxy_port: str, authority: str) -> None:
    resolve = socket.getaddrinfo

    def getaddrinfo(host: Any, port: Any, *more: Any, **options: Any) -> Any:
        return resolve(*(("127.0.0.1", proxy_port) if is_remote(host) else (host, port)), *more, **options)

    def trusting(wrap: Any) -> Any:
        def wrapped(context: ssl.SSLContext, *more: Any, **options: Any) -> Any:
            context.load_verify_locations(authority)
            return wrap(context, *more, **options)

        return wrapped

    vars(socket)["getaddrinfo"] = getaddrinfo
    for name in ("wrap_socket", "wrap_bio"):
        setattr(ssl.SSLContext, name, trusting(getattr(ssl.SSLContext, name)))


if __name__ == "__main__":
    install(*os.environ[VARIABLE].split(" ", 1))
