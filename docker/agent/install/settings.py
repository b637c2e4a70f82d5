"""The caller's proxy, CA and index settings, for the tasks that download. They stay out of the store."""

from __future__ import annotations

import configparser
import os

from ..protocol import TASK_FOLDER
from ..tasks.install import Download

FILES = TASK_FOLDER / "settings"


class PipConfig(configparser.RawConfigParser):
    def optionxform(self, optionstr: str) -> str:
        """pip also reads `index_url` and `--index-url` as `index-url`."""
        return optionstr.lower().replace("_", "-").removeprefix("--")


def apply(request: Download) -> None:
    env = os.environ
    env.update(request["settings"])
    pip = PipConfig(strict=False)
    pip.read(sorted(FILES.glob("pip-*.conf")))
    for option in ("index-url", "extra-index-url", "trusted-host", "proxy"):
        value = pip.get("install", option, fallback=pip.get("global", option, fallback=""))
        if value:
            env.setdefault("PIP_" + option.upper().replace("-", "_"), " ".join(value.split()))
    same_meaning = [
        ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"),
        ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"),
        ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"),
        ("PIP_TRUSTED_HOST", "UV_INSECURE_HOST"),
        ("PIP_PROXY", "https_proxy"),
    ]
    for given, wanted in same_meaning:
        if env.get(given):
            env.setdefault(wanted, env[given])
    if (FILES / "ca.crt").exists():
        env.update(dict.fromkeys(["SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE"], str(FILES / "ca.crt")))
    if (FILES / "netrc").exists():
        env["NETRC"] = str(FILES / "netrc")
    env.update(
        PIP_DISABLE_PIP_VERSION_CHECK="1",
        PIP_NO_CACHE_DIR="1",
        PIP_ROOT_USER_ACTION="ignore",
        UV_HTTP_TIMEOUT=env.get("PIP_DEFAULT_TIMEOUT", "120"),
        UV_NO_CONFIG="1",
        UV_NO_PROGRESS="1",
        UV_PYTHON_DOWNLOADS="never",
    )
