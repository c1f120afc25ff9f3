"""Run the real Hub client against a stub server on loopback."""

import hashlib
import importlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import constants

import scunwarp
from scunwarp import WeightsError, WeightsNotFoundError
from scunwarp.weights import read_checkpoint, write_checkpoint
from scunwarp.weights.hub import download_checkpoint
from tests.helpers.example_images import PHOTO
from tests.helpers.scenes import render_page

TOKEN = "hf_made_up_for_this_test"


class HubRequestHandler(BaseHTTPRequestHandler):
    """Serves `root/owner/name/revision/file`. Repos of the owner "private" need the token."""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        self.server.requests.append((self.command, self.path))
        repo, _, rest = self.path.strip("/").partition("/resolve/")
        path, body = self.server.root / repo / rest, b""
        is_authorized = not repo.startswith("private/") or self.headers["Authorization"] == f"Bearer {TOKEN}"
        headers = {"X-Repo-Commit": hashlib.sha1(str(path.parent).encode()).hexdigest()}
        if self.server.forced_response:
            status, headers = self.server.forced_response
        elif not (is_authorized and (self.server.root / repo).is_dir()):
            status, headers = 401, {"X-Error-Code": "RepoNotFound"}
        elif not path.is_file():
            status, headers["X-Error-Code"] = 404, "EntryNotFound" if path.parent.is_dir() else "RevisionNotFound"
        else:
            status, body = 200, path.read_bytes()
            headers["ETag"] = f'"{hashlib.sha256(body).hexdigest()}"'
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubRequestHandler) as server:
        server.root, server.requests, server.forced_response = tmp_path / "hub", [], None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": tmp_path / "home",
            "HF_HUB_CACHE": tmp_path / "cache",
            "HF_HUB_OFFLINE": 0,
            "HF_HUB_DISABLE_TELEMETRY": 1,
            "HF_TOKEN": "",
            "no_proxy": "127.0.0.1",
        }
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
            monkeypatch.delenv(name)
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
        importlib.reload(constants)  # the client reads its settings on import
        yield server
        server.shutdown()
    monkeypatch.undo()
    importlib.reload(constants)


def publish_checkpoint(hub, revision_path, version=1):
    path = hub.root / revision_path / "sten.safetensors"
    write_checkpoint(path, "sten", {"version": version}, {"x": torch.ones(4)})
    return path


def fetch_version(repo, revision=None):
    return read_checkpoint(repo, "sten", revision)[0]["version"]


def test_download_is_cached_for_offline_use(hub, monkeypatch):
    publish_checkpoint(hub, "owner/name/main")
    assert fetch_version("owner/name") == fetch_version("owner/name") == 1
    assert hub.requests.count(("GET", "/owner/name/resolve/main/sten.safetensors")) == 1
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    importlib.reload(constants)
    assert fetch_version("owner/name") == 1
    with pytest.raises(WeightsError, match="HF_HUB_OFFLINE"):
        fetch_version("owner/other")
    assert not hub.requests


def test_download_selects_the_revision(hub):
    publish_checkpoint(hub, "owner/name/main", 2)
    publish_checkpoint(hub, "owner/name/v1", 1)
    assert (fetch_version("owner/name"), fetch_version("owner/name", "v1")) == (2, 1)
    with pytest.raises(WeightsNotFoundError, match="no revision 'v9'"):
        fetch_version("owner/name", "v9")


def test_download_from_private_repo_requires_a_token(hub, monkeypatch):
    publish_checkpoint(hub, "private/name/main")
    with pytest.raises(WeightsNotFoundError, match="hf auth login"):
        fetch_version("private/name")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert fetch_version("private/name") == 1


def test_download_reports_a_missing_or_corrupt_file(hub):
    path = publish_checkpoint(hub, "owner/name/main")
    with pytest.raises(WeightsNotFoundError, match=r"no checkpoint finder\.safetensors"):
        read_checkpoint("owner/name", "finder")
    path.write_bytes(path.read_bytes()[:-1] + b"\0")
    with pytest.raises(WeightsError, match="checksum"):
        fetch_version("owner/name")


def test_download_recovers_after_the_corrupt_cache_file_is_deleted(hub, tmp_path):
    publish_checkpoint(hub, "owner/name/main")
    fetch_version("owner/name")
    [cached] = (tmp_path / "cache").rglob("snapshots/*/sten.safetensors")
    cached.write_bytes(cached.read_bytes()[:-1] + b"\0")
    with pytest.raises(WeightsError, match="Delete it") as caught:
        fetch_version("owner/name")
    Path(str(caught.value).partition(" is corrupt")[0]).unlink()
    assert fetch_version("owner/name") == 1


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "token is invalid.*hf auth login"),
        (401, {"X-Error-Code": "GatedRepo"}, r"Request access at http://127\S+/owner/name"),
        (403, {"X-Error-Code": "GatedRepo"}, "Request access"),
        (403, {"X-Error-Message": "Access to this resource is disabled."}, "disabled the repository"),
        (403, {}, "forbidden.*read permission"),
        (429, {}, "rate limit.*Try again later"),
        (503, {}, "server error.*Try again later"),
        (404, {}, "HTTP 404.*HF_ENDPOINT"),
    ],
)
def test_download_error_gives_the_remedy_for_its_status(hub, monkeypatch, status, headers, expected):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr("time.sleep", lambda _: None)  # the client's backoff between retries
    hub.forced_response = status, headers
    with pytest.raises(WeightsError, match=expected) as caught:
        fetch_version("owner/name")
    assert "unreachable" not in str(caught.value)
    assert TOKEN not in str(caught.value)


def test_download_error_reports_an_unreachable_hub(hub, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    hub.shutdown()
    hub.server_close()
    with pytest.raises(WeightsError, match="unreachable"):
        fetch_version("owner/name")


def test_download_error_reports_an_unwritable_cache(hub, tmp_path):
    publish_checkpoint(hub, "owner/name/main")
    (tmp_path / "cache").touch()
    with pytest.raises(WeightsError, match="HF_HUB_CACHE"):
        fetch_version("owner/name")


def test_download_checkpoint_returns_none_for_a_missing_file_also_offline(hub, monkeypatch):
    publish_checkpoint(hub, "owner/name/main")
    assert download_checkpoint("owner/name", "absent.safetensors", None) is None
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    importlib.reload(constants)
    assert download_checkpoint("owner/name", "absent.safetensors", None) is None


def test_default_model_makes_no_request_and_a_repo_is_fetched_on_first_use(hub):
    image, directory = render_page(np.random.default_rng(0), (96, 64), panels=False), hub.root / "owner/name/main"
    scunwarp.Unwarper().save_pretrained(directory)
    expected = scunwarp.Unwarper().upscale(image, 2)
    unwarper = scunwarp.Unwarper("owner/name")
    assert not hub.requests
    np.testing.assert_array_equal(unwarper.upscale(image, 2), expected)
    assert ("GET", "/owner/name/resolve/main/sten.safetensors") in hub.requests


def test_estimator_loads_the_finder_of_its_repo(hub):
    config, tensors = read_checkpoint("default", "finder")
    invalid_tensors = {name: tensor * torch.nan for name, tensor in tensors.items()}
    write_checkpoint(hub.root / "owner/name/main/finder.safetensors", "finder", config, invalid_tensors)
    with pytest.raises(WeightsError, match=r"owner/name.*NaN"):
        scunwarp.HomographyEstimator("owner/name").estimate(PHOTO)


def test_unwarper_completes_a_repo_of_two_networks_with_the_bundled_ones(hub, tmp_path, monkeypatch):
    for role in ("sten", "finder"):
        write_checkpoint(hub.root / f"owner/name/main/{role}.safetensors", role, *read_checkpoint("default", role))
    options = {"screen": [[300, 300], [400, 300], [400, 360], [300, 360]], "size": (150, 90), "tone": True}
    expected = scunwarp.Unwarper().unwarp(PHOTO, **options)
    np.testing.assert_array_equal(scunwarp.Unwarper("owner/name").unwarp(PHOTO, **options), expected)
    for marker in (tmp_path / "cache").rglob(".no_exist/*/*"):
        marker.unlink()  # an earlier release never requested these files
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    importlib.reload(constants)
    np.testing.assert_array_equal(scunwarp.Unwarper("owner/name").unwarp(PHOTO, **options), expected)
