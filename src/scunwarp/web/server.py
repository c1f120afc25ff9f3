"""Serve the page on the loopback interface."""

import signal
import socket
import threading
import webbrowser

import uvicorn

from scunwarp.errors import NetworkError
from scunwarp.unwarper import Unwarper
from scunwarp.web.app import create_app

_HOST = "127.0.0.1"
_DEFAULT_PORTS = range(7860, 7960)
_SHUTDOWN_TIMEOUT_SECONDS = 5
_RESPONSE_HEADERS = [
    ("Cache-Control", "no-store"),  # Keeps photos out of the browser's disk cache.
    ("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
]


def serve(unwarper: Unwarper, port: int | None = None, *, open_browser: bool = True) -> None:
    """Serve the page until the process is interrupted.

    Args:
        unwarper: Finds and renders the screens.
        port: The TCP port. By default, the first free one from 7860.
        open_browser: Whether to open the page in the default browser.

    Raises:
        NetworkError: If the port is unavailable.
    """
    server = create_server(unwarper)
    with _open_listener(port) as listener:
        url = f"http://{_HOST}:{listener.getsockname()[1]}/"
        print(f"The page is at {url} until you press Ctrl-C.", flush=True)
        if open_browser:  # A text-mode browser blocks its caller.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        # Uvicorn handles SIGINT and SIGTERM only. A KeyboardInterrupt from SIGHUP would be logged as a crash,
        # and there is no file to remove, so SIGHUP can end the process directly.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.default_int_handler:
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
        server.run([listener])


def create_server(unwarper: Unwarper) -> uvicorn.Server:
    """Create a server that is not listening yet."""
    config = uvicorn.Config(
        create_app(unwarper, is_stopping=lambda: server.should_exit),
        headers=_RESPONSE_HEADERS,
        lifespan="off",  # Also keeps FastAPI from configuring telemetry exporters from the environment.
        log_level="warning",
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        workers=1,
        ws="none",
    )
    server: uvicorn.Server = uvicorn.Server(config)
    return server


def _open_listener(port: int | None) -> socket.socket:
    for candidate in _DEFAULT_PORTS if port is None else [port]:
        try:
            return socket.create_server((_HOST, candidate))
        except OSError as error:
            last_error = error
    raise NetworkError(f"Cannot listen on port {candidate}: {last_error.strerror}. Choose another with --port.")
