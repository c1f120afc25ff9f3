"""Audit hooks for the subprocesses that the tests start, and for their workers."""

import os
import socket
import sys

LOCAL_HOSTS = {None, "", "localhost", "127.0.0.1", "::1", socket.gethostname()}


def block_remote_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOCAL_HOSTS:
        with open(os.environ["REFUSED_HOSTS_LOG"], "a") as log:  # noqa: PTH123
            print(host, file=log)
        raise OSError(f"The tests allow no connection to {host}")


def exit_on_marked_file(event, arguments):
    """Simulate a decoder crash when a file named `lethal.png` is opened."""
    if event == "open" and str(arguments[0]).endswith("lethal.png"):
        os._exit(1)


sys.addaudithook(block_remote_hosts)
sys.addaudithook(exit_on_marked_file)
