"""`scunwarp web` as a process, and its HTTP interface. Every request goes to a server that the test starts."""

import json
import signal
import socket
from uuid import uuid4

import httpx
import numpy as np
import psutil
import pytest

from scunwarp.errors import ExternalToolError
from tests.helpers.cli import get_listening_addresses, run_cli, start_cli, wait_for_exit
from tests.helpers.image_fixtures import encode_with_pillow
from tests.helpers.web import TIMEOUT_SECONDS, PausableUnwarper, encode_photo, poll_until, start_server

SESSION_PATH = f"api/sessions/{uuid4()}"
PHOTO_ID = str(uuid4())


def create_client(url):
    return httpx.Client(base_url=url, timeout=TIMEOUT_SECONDS, trust_env=False)


@pytest.fixture
def unwarper():
    return PausableUnwarper()


@pytest.fixture
def client(unwarper):
    """A client of a server that holds one photo."""
    with start_server(unwarper) as url, create_client(url) as client:
        client.put(f"{SESSION_PATH}/photos/{PHOTO_ID}", content=encode_photo()).raise_for_status()
        yield client


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGHUP", "SIGKILL"])
def test_web_command_listens_on_loopback_and_leaves_no_photo(tmp_path, signal_name):
    if not hasattr(signal, signal_name):
        pytest.skip(f"requires {signal_name}")
    noise = np.random.default_rng(0).integers(0, 256, (1000, 1500, 3), np.uint8)  # Exceeds SQLite's page cache.
    environment = {"TMPDIR": str(tmp_path), "UVICORN_HOST": "0.0.0.0"}
    with start_cli("web", "--no-browser", env=environment, cwd=tmp_path) as process:
        words = process.stdout.readline().split()
        assert words, wait_for_exit(process)
        with create_client(next(word for word in words if word.startswith("http"))) as client:
            response = client.put(f"{SESSION_PATH}/photos/{PHOTO_ID}", content=encode_with_pillow(noise, "BMP"))
            assert response.json() == {"size": [1500, 1000]}
            assert get_listening_addresses([psutil.Process(process.pid)]) == {"127.0.0.1"}
            with client.stream("POST", f"{SESSION_PATH}/render", json={"photo_id": PHOTO_ID}):
                process.send_signal(getattr(signal, signal_name))
                assert wait_for_exit(process).err == ""
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_web_command_reports_busy_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = run_cli("web", "--no-browser", "--port", port)
    assert result.status == 1
    assert f"Cannot listen on port {port}" in result.err


def test_upload_over_limit_is_refused(client):
    response = client.put(f"{SESSION_PATH}/photos/{uuid4()}", content=bytes(100 * 2**20 + 1))
    assert response.status_code == 413
    assert "100 MB" in response.json()["detail"]


def test_photo_is_not_cached_and_is_private_to_its_session(client):
    response = client.get(f"{SESSION_PATH}/files/{PHOTO_ID}/preview.jpg")
    assert response.headers["Content-Type"] == "image/jpeg"
    assert response.headers["Cache-Control"] == "no-store"
    assert client.get(f"api/sessions/{uuid4()}/files/{PHOTO_ID}/preview.jpg").status_code == 404


@pytest.mark.parametrize(("host", "expected_status"), [("localhost:9000", 200), ("example.invalid", 400)])
def test_host_header_must_name_loopback(client, host, expected_status):
    assert client.get("", headers={"Host": host}).status_code == expected_status


def test_config_reports_missing_ocr_engine(client, monkeypatch):
    def raise_error():
        raise ExternalToolError("Install Tesseract.")

    monkeypatch.setattr("scunwarp.web.app.list_ocr_languages", raise_error)
    assert client.get("api/config").json() == {
        "max_upload_mb": 100,
        "ocr_languages": [],
        "ocr_error": "Install Tesseract.",
    }


def test_render_reports_unexpected_exception(client, unwarper):
    unwarper.error = MemoryError("out of memory")
    response = client.post(f"{SESSION_PATH}/render", json={"photo_id": PHOTO_ID})
    assert json.loads(response.text.splitlines()[-1]) == {"error": "Unexpected MemoryError: out of memory"}


def test_shutdown_cancels_running_render(unwarper, capfd):
    unwarper.unpaused.clear()
    with start_server(unwarper) as url:
        client = create_client(url)
        client.put(f"{SESSION_PATH}/photos/{PHOTO_ID}", content=encode_photo())
        request = client.build_request("POST", f"{SESSION_PATH}/render", json={"photo_id": PHOTO_ID})
        response = client.send(request, stream=True)
        poll_until(lambda: unwarper.started_count == 1)
    assert all("fraction" in json.loads(line) for line in response.iter_lines())
    client.close()
    poll_until(lambda: unwarper.cancelled_count == 1)
    assert capfd.readouterr().err == ""
