"""GitHub's release API on loopback, written from its documentation, with faults on request.

    with GitHub() as github:
        github.add_release("v1.0")
        github.inject("bad-gateway", on="upload")
        tebuild("publish", "--tag", "v1.0", env=github.env)
        assert "SHA256SUMS" in github.names("v1.0")

As on the real one, the API, uploads, the web site and file storage have an origin each. Installers
download from `{github.web_url}/{github.repository}/releases/download/TAG/NAME`.
"""

import base64
import hashlib
import itertools
import json
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

REPO = r"/repos/(?P<repo>[^/]+/[^/]+)"
ROUTES = [
    ("api", "GET", REPO, "repository"),
    ("api", "GET", REPO + r"/git/ref/tags/(?P<tag>.+)", "tag"),
    ("api", "GET", REPO + r"/git/tags/annotated-(?P<commit>.+)", "tag_object"),
    ("api", "GET", REPO + r"/releases/tags/(?P<tag>.+)", "find"),
    ("api", "GET", REPO + "/releases", "releases"),
    ("api", "POST", REPO + "/releases", "create"),
    ("api", "PATCH", REPO + r"/releases/(?P<release>\d+)", "update"),
    ("api", "GET", REPO + r"/releases/(?P<release>\d+)/assets", "assets"),
    ("api", "GET", REPO + r"/releases/assets/(?P<asset>\d+)", "download"),
    ("api", "PATCH", REPO + r"/releases/assets/(?P<asset>\d+)", "rename"),
    ("api", "DELETE", REPO + r"/releases/assets/(?P<asset>\d+)", "delete"),
    ("api", "POST", REPO + "/git/refs", "branch"),
    ("api", "PUT", REPO + r"/contents/(?P<path>.+)", "commit"),
    ("api", "GET", REPO + "/pulls", "pulls"),
    ("api", "POST", REPO + "/pulls", "propose"),
    ("api", "PATCH", REPO + r"/pulls/(?P<number>\d+)", "describe"),
    ("uploads", "POST", REPO + r"/releases/(?P<release>\d+)/assets", "upload"),
    ("web", "GET", r"/(?P<repo>[^/]+/[^/]+)/releases/download/(?P<tag>.+)/(?P<name>[^/]+)", "public"),
    ("storage", "GET", r"/(?P<asset>\d+)", "storage"),
]
WRITES = {"create", "update", "rename", "delete", "upload", "branch", "commit", "propose", "describe"}


@dataclass
class Asset:
    id: int
    name: str
    path: Path
    state: str = "starter"
    size: int = 0
    sha256: str = ""


@dataclass
class Release:
    id: int
    tag: str
    draft: bool = False
    prerelease: bool = False
    immutable: bool = False
    assets: list = field(default_factory=list)


@dataclass
class Call:
    operation: str
    target: str
    authorization: str
    time: float


@dataclass
class Fault:
    kind: object
    on: str
    times: int
    after: int


class Refusal(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.status, self.body, self.headers = status, {"message": message, **more}, headers or {}


class HangUp(Exception):
    pass


class GitHub:
    token = "ghs_loopbackWriteToken0123456789"
    read_token = "ghs_loopbackReadToken0123456789"

    most_releases_in_time = 100  # a page of more, each with all of its assets, takes too long

    def __init__(self, repository="acme/demo", *, immutable=False, digests=True, private=False, tls=False):
        self.repository, self.immutable, self.digests, self.private = repository, immutable, digests, private
        self.releases, self.tags, self.calls, self.faults = [], set(), [], []
        self.ids, self.tls = itertools.count(1), tls
        self.commits, self.latest = {}, None  # by tag; the tag of the release that is marked "Latest"
        self.branches, self.pulls = {}, []  # the files that each new branch has changed; as the API has them
        self.may_open_pulls = True

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="github-"))
        self.servers, self.certificate = {}, self.folder / "certificate.pem"
        context = self.make_certificate() if self.tls else None
        for origin in ("api", "uploads", "web", "storage"):
            server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
            server.github, server.origin = self, origin
            if context:
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            self.servers[origin] = server
        self.api_url, self.web_url = self.url("api"), self.url("web")
        return self

    def __exit__(self, *_):
        for server in self.servers.values():
            server.shutdown()
            server.server_close()
        shutil.rmtree(self.folder)

    def make_certificate(self):
        key = self.folder / "key.pem"
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=loopback"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self.certificate]
        subprocess.run(command, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        return context

    def url(self, origin):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.servers[origin].server_port}"

    @property
    def env(self):
        return {
            "GITHUB_API_URL": self.api_url,
            "GITHUB_REPOSITORY": self.repository,
            "GITHUB_TOKEN": self.token,
            "TEBUILD_GITHUB_PAUSE": "0",
            "no_proxy": "127.0.0.1",
        }

    def add_release(self, tag, draft=False, prerelease=False):
        release = Release(next(self.ids), tag, draft, prerelease, self.immutable and not draft)
        self.releases.append(release)
        if not draft:
            self.tags.add(tag)
        return release

    def add_asset(self, release, name, content=None):
        """Without `content`, the stub of an upload that has not ended."""
        number = next(self.ids)
        asset = Asset(number, name, self.folder / str(number))
        asset.path.write_bytes(content or b"")
        if content is not None:
            asset.state, asset.size = "uploaded", len(content)
            asset.sha256 = hashlib.sha256(content).hexdigest()
        release.assets.append(asset)
        return asset

    def release(self, tag):
        return next(release for release in self.releases if release.tag == tag)

    def names(self, tag):
        return sorted(asset.name for asset in self.release(tag).assets)

    def asset(self, tag, name):
        return next(asset for asset in self.release(tag).assets if asset.name == name)

    def writes(self):
        return [call.operation for call in self.calls if call.operation in WRITES]

    def inject(self, kind, on, times=1, after=0):
        """Lets `after` requests of the operation `on` (see ROUTES) pass, and fails the next `times`.

        Anywhere: an HTTP status, "retry-after", "rate-limit", "secondary-rate-limit", "drop", "lost-answer"
        and "not-json". On uploads: "bad-gateway" and "drop", which leave a stub, "late-stub", which shows it
        only after the next listing, "stall", "corrupt" and "rename".
        """
        self.faults.append(Fault(kind, on, times, after))

    def next_fault(self, operation):
        for fault in self.faults:
            if fault.on == operation and fault.times > 0:
                fault.after -= 1
                if fault.after < 0:
                    fault.times -= 1
                    return fault.kind
        return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        self.github, self.fault = self.server.github, None
        self.unread = int(self.headers.get("Content-Length", 0))
        self.query = {key: values[0] for key, values in parse_qs(urlsplit(self.path).query).items()}
        try:
            try:
                self.route()
            except Refusal as refusal:
                self.answer(refusal.status, refusal.body, refusal.headers)
        except (HangUp, ConnectionError):
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def route(self):
        asked = (self.server.origin, "GET" if self.command == "HEAD" else self.command)
        for origin, method, pattern, operation in ROUTES:
            if (origin, method) == asked and (match := re.fullmatch(pattern, urlsplit(self.path).path)):
                parts = {key: unquote(value) for key, value in match.groupdict().items()}
                authorization = self.headers.get("Authorization", "")
                self.github.calls.append(Call(operation, self.path, authorization, time.time()))
                self.authorize(operation, authorization, parts.pop("repo", None))
                self.fault = self.github.next_fault(operation)
                self.raise_early_fault(operation)
                return getattr(self, "on_" + operation)(**parts)
        raise Refusal(404, "Not Found")

    def authorize(self, operation, authorization, repository):
        self.may_write = authorization == f"Bearer {self.github.token}"
        may_read = self.may_write or authorization == f"Bearer {self.github.read_token}"
        if operation == "storage":
            if authorization:
                raise Refusal(400, "Only one auth mechanism allowed")
        elif not self.headers.get("User-Agent"):
            raise Refusal(403, "Request forbidden by administrative rules")
        elif authorization and not may_read:
            raise Refusal(401, "Bad credentials")
        elif repository != self.github.repository or (self.github.private and not may_read):
            raise Refusal(404, "Not Found")
        elif operation in WRITES and not self.may_write:
            raise Refusal(403, "Resource not accessible by integration")

    def raise_early_fault(self, operation):
        if isinstance(self.fault, int):
            raise Refusal(self.fault, self.responses[self.fault][0])
        if self.fault == "retry-after":
            raise Refusal(429, "Too Many Requests", {"Retry-After": "1"})
        if self.fault == "rate-limit":
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 2)}
            raise Refusal(403, "API rate limit exceeded", headers)
        if self.fault == "secondary-rate-limit":
            raise Refusal(403, "You have exceeded a secondary rate limit")
        if self.fault == "drop" and operation != "upload":
            raise HangUp

    def body_pieces(self):
        while self.unread:
            piece = self.rfile.read(min(self.unread, 1 << 20))
            if not piece:
                raise HangUp
            self.unread -= len(piece)
            yield piece

    def json_body(self):
        return json.loads(b"".join(self.body_pieces()))

    def send_head(self, status, size, headers):
        for _ in self.body_pieces():
            pass
        if self.fault == "lost-answer":
            raise HangUp
        self.send_response(status)
        for name, value in {"Content-Length": size, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def answer(self, status, value=None, headers=None):
        body = b"" if value is None else json.dumps(value).encode()
        if self.fault == "not-json":
            body = b"<html>Sign in to the proxy</html>"
        self.send_head(status, len(body), {"Content-Type": "application/json", **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer_page(self, items):
        size, page = min(int(self.query.get("per_page", 30)), 100), int(self.query.get("page", 1))
        base = f"{self.github.api_url}{urlsplit(self.path).path}?per_page={size}&page="
        links = [f'<{base}{page - 1}>; rel="prev"'] if page > 1 else []
        if page * size < len(items):
            links += [f'<{base}{page + 1}>; rel="next"', f'<{base}{-(-len(items) // size)}>; rel="last"']
        self.answer(200, items[(page - 1) * size : page * size], {"Link": ", ".join(links)} if links else {})

    def visible_releases(self):
        return [release for release in self.github.releases if self.may_write or not release.draft]

    def release_by_id(self, number):
        return one(release for release in self.visible_releases() if release.id == int(number))

    def published(self, tag):
        return one(release for release in self.github.releases if release.tag == tag and not release.draft)

    def asset_by_id(self, number):
        return one((r, a) for r in self.github.releases for a in r.assets if a.id == int(number))

    def web_address(self, kind, release):
        tag = f"untagged-{release.id:020x}" if release.draft else quote(release.tag)
        return f"{self.github.web_url}/{self.github.repository}/releases/{kind}/{tag}"

    def release_json(self, release):
        uploads = f"{self.github.url('uploads')}/repos/{self.github.repository}"
        return {
            "id": release.id,
            "tag_name": release.tag,
            "draft": release.draft,
            "prerelease": release.prerelease,
            "immutable": release.immutable,
            "html_url": self.web_address("tag", release),
            "upload_url": f"{uploads}/releases/{release.id}/assets{{?name,label}}",
        }

    def asset_json(self, release, asset):
        return {
            "id": asset.id,
            "name": asset.name,
            "state": asset.state,
            "size": asset.size,
            "digest": f"sha256:{asset.sha256}" if asset.sha256 and self.github.digests else None,
            "browser_download_url": f"{self.web_address('download', release)}/{quote(asset.name)}",
        }

    def on_repository(self):
        self.answer(200, {"full_name": self.github.repository, "private": self.github.private})

    def on_tag(self, tag):
        answer = {"ref": "refs/tags/" + one(name for name in self.github.tags if name == tag)}
        if tag in self.github.commits:
            answer["object"] = {"type": "tag", "sha": "annotated-" + self.github.commits[tag]}
        self.answer(200, answer)

    def on_tag_object(self, commit):
        self.answer(200, {"object": {"type": "commit", "sha": commit}})

    def on_branch(self):
        name = self.json_body()["ref"].removeprefix("refs/heads/")
        if name in self.github.branches:
            raise Refusal(422, "Reference already exists")
        self.github.branches[name] = {}
        self.answer(201, {})

    def on_commit(self, path):
        asked = self.json_body()
        if path in self.github.branches[asked["branch"]]:
            raise Refusal(409, f"{path} does not match {asked['sha']}")
        self.github.branches[asked["branch"]][path] = base64.b64decode(asked["content"], validate=True)
        self.answer(200, {})

    def on_pulls(self):
        branch = self.query["head"].removeprefix(self.github.repository.partition("/")[0] + ":")
        self.answer_page([pull for pull in self.github.pulls if pull["head"] == branch])

    def on_propose(self):
        if not self.github.may_open_pulls:
            raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
        number = len(self.github.pulls) + 1
        address = f"{self.github.web_url}/{self.github.repository}/pull/{number}"
        self.github.pulls.append({**self.json_body(), "number": number, "state": "open", "html_url": address})
        self.answer(201, self.github.pulls[-1])

    def on_describe(self, number):
        self.github.pulls[int(number) - 1] |= self.json_body()
        self.answer(200, self.github.pulls[int(number) - 1])

    def on_find(self, tag):
        self.answer(200, self.release_json(self.published(tag)))

    def on_releases(self):
        if int(self.query.get("per_page", 30)) > self.github.most_releases_in_time:
            raise Refusal(504, "We couldn't respond to your request in time.")
        self.answer_page([self.release_json(release) for release in reversed(self.visible_releases())])

    def on_create(self):
        asked = self.json_body()
        made = self.github.add_release(asked["tag_name"], asked.get("draft"), asked.get("prerelease"))
        self.answer(201, self.release_json(made))

    def on_update(self, release):
        release = self.release_by_id(release)
        asked = self.json_body()
        if asked.get("draft") is False:
            if asked.get("make_latest", "true") == "true" and not release.prerelease:
                self.github.latest = release.tag
            release.draft, release.immutable = False, self.github.immutable
            self.github.tags.add(release.tag)
        self.answer(200, self.release_json(release))

    def on_assets(self, release):
        release = self.release_by_id(release)
        listed = [self.asset_json(release, asset) for asset in release.assets if asset.state != "hidden"]
        for asset in release.assets:
            asset.state = asset.state.replace("hidden", "starter")
        self.answer_page(listed)

    def redirect_to_storage(self, asset):
        self.answer(302, None, {"Location": f"{self.github.url('storage')}/{asset.id}?signature=secret"})

    def on_download(self, asset):
        release, asset = self.asset_by_id(asset)
        if self.headers.get("Accept") == "application/octet-stream":
            self.redirect_to_storage(asset)
        else:
            self.answer(200, self.asset_json(release, asset))

    def on_public(self, tag, name):
        assets = self.published(tag).assets
        self.redirect_to_storage(one(a for a in assets if a.name == name and a.state == "uploaded"))

    def on_storage(self, asset):
        _, asset = self.asset_by_id(asset)
        self.send_head(200, asset.size, {"Content-Type": "application/octet-stream"})
        if self.command != "HEAD":
            with asset.path.open("rb") as file:
                shutil.copyfileobj(file, self.wfile)

    def free_name(self, release, asked):
        if release.immutable:
            raise Refusal(422, "Cannot upload assets to an immutable release.")
        name = re.sub(r"[^A-Za-z0-9_.+@-]", ".", asked).strip(".")
        if any(asset.name == name for asset in release.assets):
            error = {"resource": "ReleaseAsset", "code": "already_exists", "field": "name"}
            raise Refusal(422, "Validation Failed", errors=[error])
        return name.replace("+", ".") if self.fault == "rename" else name

    def on_rename(self, asset):
        release, asset = self.asset_by_id(asset)
        if (name := self.json_body()["name"]) != asset.name:
            asset.name = self.free_name(release, name)
        self.answer(200, self.asset_json(release, asset))

    def on_delete(self, asset):
        release, asset = self.asset_by_id(asset)
        if release.immutable:
            raise Refusal(422, "Cannot delete asset from an immutable release")
        release.assets.remove(asset)
        asset.path.unlink()
        self.answer(204)

    def on_upload(self, release):
        release = self.release_by_id(release)
        if not self.headers.get("Content-Type") or not 0 < self.unread < 2**31 or len(release.assets) >= 1000:
            raise Refusal(422, "Validation Failed")
        asset = self.github.add_asset(release, self.free_name(release, self.query["name"]))
        self.break_off_upload(asset)
        digest = hashlib.sha256(b"damage" if self.fault == "corrupt" else b"")
        with asset.path.open("wb") as file:
            for piece in self.body_pieces():
                digest.update(piece)
                file.write(piece)
        asset.state, asset.size, asset.sha256 = "uploaded", asset.path.stat().st_size, digest.hexdigest()
        self.answer(201, self.asset_json(release, asset))

    def break_off_upload(self, asset):
        if self.fault in ("bad-gateway", "late-stub"):
            asset.state = "hidden" if self.fault == "late-stub" else "starter"
            raise Refusal(502, "Bad Gateway")
        if self.fault == "drop":
            self.rfile.read(self.unread // 2)
            self.connection.shutdown(socket.SHUT_RDWR)
            raise HangUp
        if self.fault == "stall":
            self.rfile.read()  # returns when the client goes away
            raise HangUp


def one(candidates):
    found = next(candidates, None)
    if found is None:
        raise Refusal(404, "Not Found")
    return found
