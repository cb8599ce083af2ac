"""Which addresses a run may send anything to: its own servers, and those of `--allow-host`."""

import ipaddress
import os
import socket
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple, NoReturn

from .bounds import Bounds, ExternalWriteError
from .settings import ROOT_VARIABLE


class Address(NamedTuple):
    # A name, an IP address, or the path of a Unix socket.
    host: str
    port: int | None = None

    def __str__(self) -> str:
        if self.port in (None, 80, 443):
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Parse `host`, `host:port`, `[::1]:port`, or a whole URL."""
        if text.startswith("/"):
            return cls(text)
        authority = text.rpartition("://")[2].partition("/")[0].rpartition("@")[2].lower()
        host, colon, port = authority.rpartition(":")
        if colon and port.isdigit() and (":" not in host or host.startswith("[")):
            return cls(host.strip("[]"), int(port))
        return cls(authority.strip("[]"))


def is_allowed(bounds: Bounds, address: Address) -> bool:
    allowed = map(Address.parse, bounds.settings.allowed_hosts)
    rules = [rule for rule in allowed if rule.port in (None, address.port)]
    return (
        any(fnmatchcase(address.host.lower(), rule.host.lower()) for rule in rules)
        # A client that is below HTTP has already turned the name into a number.
        or ((ip := _as_ip(address.host)) is not None and any(ip in _ips(r.host) for r in rules))
        or _is_own_server(address)
    )


def refuse_host(bounds: Bounds, address: Address, attempt: str) -> NoReturn:
    bounds.journal.note("host", str(address), attempt)
    raise ExternalWriteError(f"The gate refused to {attempt} {address}.")


def _is_own_server(address: Address) -> bool:
    """Return whether a process of this run listens there, as a local Spark or Dask does."""
    if address.port is not None and not _is_this_machine(address.host):
        return False
    try:
        # Every kernel has it. Another Python may not, and then has no servers of its own.
        import psutil
    except ImportError:
        return False
    with suppress(psutil.Error):
        root = psutil.Process(int(os.environ[ROOT_VARIABLE]))
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                # It was renamed in psutil 6.
                listing = getattr(process, "net_connections", None) or process.connections
                for info in listing("unix" if address.port is None else "tcp"):
                    is_tcp = info.status == psutil.CONN_LISTEN and info.laddr.port == address.port
                    if is_tcp or info.laddr == address.host:
                        return True
    return False


def _is_this_machine(host: str) -> bool:
    if (ip := _as_ip(host)) is None:
        return host.lower() in ("", "localhost", socket.gethostname().lower())
    # Only an address of this machine can be bound.
    family = socket.AF_INET if ip.version == 4 else socket.AF_INET6
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.bind((str(ip), 0))
        return True
    return False


def _as_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        ip = ipaddress.ip_address(host)
        return getattr(ip, "ipv4_mapped", None) or ip
    return None


def _ips(host: str) -> set[object]:
    with suppress(OSError, UnicodeError):
        return {_as_ip(str(info[4][0])) for info in socket.getaddrinfo(host, None)}
    return set()
