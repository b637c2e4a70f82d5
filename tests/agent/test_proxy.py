"""The proxy of a build without a network, with real clients. No address here leads anywhere else."""

import os
import shutil
import subprocess
import sys

import pytest
from support.engines import require

from agent import interpreter, proxy

URL = "https://releases.invalid/v1.0/tiny-1.0+cu13.whl"
# A .pth file counts only in a site's folder.
PYTHON = [sys.executable, "-c", "import site, sys; site.addsitedir(sys.argv[1]); exec(sys.argv[2])"]
SCRIPTS = {
    "urllib": "import urllib.request as u; u.urlretrieve(URL, 'got')",
    "requests": "import requests; r = requests.get(URL); r.raise_for_status(); open('got', 'wb').write(r.content)",
    "own certificates": "import certifi, ssl, urllib.request as u; c = ssl.create_default_context(cafile=certifi.where()); c.verify_flags |= ssl.VERIFY_X509_STRICT; r = u.urlopen(URL, context=c); open('got', 'wb').write(r.read())",
    "no proxy": "import urllib3; r = urllib3.PoolManager().request('GET', URL); assert r.status == 200; open('got', 'wb').write(r.data)",
}
PROGRAMS = {"curl": ["-fsSL", "-o", "got"], "wget": ["-q", "-O", "got"]}


@pytest.fixture
def started(container):
    interpreter.SITE.mkdir()
    (container / "given").write_bytes(b"contents" * 100_000)
    proxy.start({URL.replace("+", "%2B"): container / "given"})
    return container


def ask(client, url, folder):
    if client in PROGRAMS:
        require(shutil.which(client), client)
        command = [client, *PROGRAMS[client], url]
    else:
        command = [*PYTHON, interpreter.SITE, f"URL = {url!r}; {SCRIPTS[client]}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("client", [*SCRIPTS, *PROGRAMS])
def test_a_given_file_is_served_and_any_other_address_is_noted(started, client):
    done = ask(client, URL, started)
    assert done.returncode == 0, done.stderr
    assert (started / "got").read_bytes() == (started / "given").read_bytes()
    others = [URL + ".sig", "http://releases.invalid:8080/a?b=c"]
    assert all(ask(client, url, started).returncode != 0 for url in others)
    assert proxy.refused() == others


def test_a_client_that_the_image_lacks_still_shows_its_address(started):
    os.environ["PATH"] = str(started / "nothing")
    proxy.stand_in_for_missing_clients()
    assert subprocess.run(["curl", "-L", URL, "-o", "got"]).returncode == 22
    assert proxy.refused() == [URL]


def test_a_client_that_refuses_the_certificate_shows_its_host(started):
    require(shutil.which("curl"), "curl")
    del os.environ["CURL_CA_BUNDLE"], os.environ["SSL_CERT_FILE"]
    assert ask("curl", URL, started).returncode != 0
    assert ask("curl", "http://releases.invalid/later", started).returncode != 0
    assert "https://releases.invalid/" in proxy.refused()
