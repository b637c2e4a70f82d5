"""The caller's pip.conf and variables, as pip and uv get them in the container."""

import os

import pytest
from agent.install import settings
from support.projects import write_files


def applied(files, **variables):
    write_files(settings.FILES, files)
    settings.apply({"settings": variables})
    return os.environ


@pytest.mark.parametrize("key", ["index-url", "index_url", "--Index-URL"])
def test_every_spelling_that_pip_takes_reaches_uv(container, key):
    env = applied({"pip-0.conf": f"[global]\n{key} = https://a:b%40c@mirror/simple\n"})
    assert env["PIP_INDEX_URL"] == env["UV_DEFAULT_INDEX"] == "https://a:b%40c@mirror/simple"


def test_variables_win_over_later_files_which_win_over_earlier_ones(container):
    first = "[global]\nindex-url = first\nproxy = first\n[install]\ntrusted-host = install\n"
    second = (
        "[global]\nindex-url = second\nproxy = second\ntrusted-host = global\nextra-index-url =\n  a\n  b\n"
    )
    env = applied({"pip-0.conf": first, "pip-1.conf": second}, PIP_INDEX_URL="variable")
    names = ["UV_DEFAULT_INDEX", "https_proxy", "UV_INSECURE_HOST", "UV_EXTRA_INDEX_URL"]
    assert [env[name] for name in names] == ["variable", "second", "install", "a b"]


def test_uvs_index_serves_pip_and_absent_files_are_not_named(container):
    env = applied({}, UV_DEFAULT_INDEX="mirror", PIP_DEFAULT_TIMEOUT="5")
    assert (env["PIP_INDEX_URL"], env["UV_HTTP_TIMEOUT"]) == ("mirror", "5")
    assert not {"SSL_CERT_FILE", "NETRC", "https_proxy"} & env.keys()


def test_certificates_and_logins_are_named_for_every_client(container):
    env = applied({"ca.crt": "", "netrc": ""})
    assert env["SSL_CERT_FILE"] == env["PIP_CERT"] == str(settings.FILES / "ca.crt")
    assert env["NETRC"] == str(settings.FILES / "netrc")
