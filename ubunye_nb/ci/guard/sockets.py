"""Connections. Only a client whose requests the guard checks may make one to another host."""

import os
import re
import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from .bounds import Bounds, is_under
from .calls import Arguments, around, before, is_called_from, is_socket_pair, nearest_caller
from .hosts import Address, is_allowed, refuse_host

# The operating system's own services, for names, logs, displays and keys.
SYSTEM_SOCKETS = re.compile(
    r"^\0|^/dev/log$|/(nscd|systemd|sss|dbus|avahi-daemon|pulse|\.X11-unix|mDNSResponder)\b"
    r"|/bus$|/ssh-\w+/agent\.|/wayland-\d"
)
DNS_PORT = 53

# `web` checks what the first four send. The others only talk to processes that the run started.
_CHECKED = ("http.client", "urllib3.connection", "httplib2", "ftplib", "py4j", "pyspark.util")
_PLUMBING = ("socket", "ssl", "asyncio", "anyio", "concurrent", "threading", "contextlib")

_in_checked_call: ContextVar[bool] = ContextVar("ubunye_checked_call", default=False)
_permits: Counter[int] = Counter()


def watch_sockets(bounds: Bounds) -> None:
    around(socket.socket, ["connect", "connect_ex"], partial(_connecting, bounds))
    before(socket.socket, ["sendto"], partial(_sending, bounds))


@contextmanager
def checked_call(bounds: Bounds) -> Iterator[None]:
    """Let a call whose request has been checked connect, also from native code or a new task."""
    token = _in_checked_call.set(True)
    try:
        with _permit(bounds):
            yield
    finally:
        _in_checked_call.reset(token)


def is_checked(bounds: Bounds) -> bool:
    return _in_checked_call.get() or is_called_from(bounds.drivers)


@contextmanager
def _permit(bounds: Bounds) -> Iterator[None]:
    """Tell the sandbox that this thread may connect."""
    thread = threading.get_native_id()
    path = os.path.join(bounds.settings.permits, str(thread))
    if not _permits[thread]:
        open(path, "wb").close()
    _permits[thread] += 1
    try:
        yield
    finally:
        _permits[thread] -= 1
        if not _permits[thread]:
            os.remove(path)


@contextmanager
def _connecting(bounds: Bounds, arguments: Arguments) -> Iterator[None]:
    if is_socket_pair():
        yield
        return
    # Connecting a datagram socket sends nothing. Libraries do it to learn their own address.
    if arguments[0].type != socket.SOCK_DGRAM:
        _check(bounds, arguments[0], arguments[1], "connect")
    with _permit(bounds):
        yield


def _sending(bounds: Bounds, arguments: Arguments) -> None:
    _check(bounds, arguments[0], arguments.get(3, arguments[2]), "send")


def _check(bounds: Bounds, connection: socket.socket, target: Any, verb: str) -> None:
    if connection.family in (socket.AF_INET, socket.AF_INET6):
        address = Address(os.fsdecode(target[0]), target[1])
    elif isinstance(target, str | bytes):
        address = Address(os.fsdecode(target))
        if is_harmless_socket_file(bounds, address.host):
            return
    else:
        return
    if address.port == DNS_PORT or is_checked(bounds) or is_called_from(_CHECKED):
        return
    if not is_allowed(bounds, address):
        client = (nearest_caller(_PLUMBING) or "a socket").partition(".")[0]
        refuse_host(bounds, address, f"{verb}, with {client}, to")


def is_harmless_socket_file(bounds: Bounds, path: str) -> bool:
    return (
        bool(SYSTEM_SOCKETS.search(path))
        or not os.path.exists(path)
        or is_under(os.path.realpath(path), bounds.settings.scratch)
    )
