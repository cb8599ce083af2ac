"""Whether a process may connect. Its traffic may be encrypted, so it is judged by its client."""

import os
import re
import socket
import struct

import psutil

from ubunye_nb.ci.guard.bounds import Bounds
from ubunye_nb.ci.guard.hosts import Address, is_allowed, refuse_host
from ubunye_nb.ci.guard.sockets import DNS_PORT, is_harmless_socket_file
from ubunye_nb.ci.sandbox.threads import StoppedThread

# The guard checks what these libraries are asked to write. They connect from their own threads.
_CHECKED_LIBRARY = re.compile(
    r"(libarrow(?!_flight)|_?polars|_?duckdb|deltalake|cygrpc|hf_xet|curl_cffi|connectorx)"
    r"[^/]*(/[^/]+)?$|\.duckdb_extension$"
)
# Enough of a stack to reach past the C library; and past libcurl, which conda's Arrow shares.
_SHALLOW_STACK, _DEEP_STACK = 256, 32_768
# These only download, unless the command line has such an option.
_SENDING_OPTIONS = {
    "curl": re.compile(
        r"\0(-[fgiIjklLnNOqRsSvZ#46]*([dFTKQ]|X\0?(?!\0|GET\0|HEAD\0))"
        r"|--(data|form|json|upload-file|config|quote|mail-|request\0(?!GET\0|HEAD\0)))"
    ),
    "wget": re.compile(r"\0--(post-|body-|method[=\0](?!GET\0|HEAD\0))"),
    **dict.fromkeys(("uv", "mamba", "micromamba", "pixi"), re.compile(r"\0(publish|upload)\0")),
}
_GIT_READS = {"clone", "fetch", "pull", "ls-remote", "submodule", "checkout"}
_URL = re.compile(r"\w+://\S+")


def check_connection(bounds: Bounds, thread: StoppedThread) -> None:
    """Raise ExternalWriteError unless the thread may make this connection."""
    if os.path.exists(os.path.join(bounds.settings.permits, str(thread.id))):
        return
    address = _address(thread)
    if address is None or address.port == DNS_PORT:
        return
    if address.port is None and is_harmless_socket_file(bounds, address.host):
        return
    program, command = thread.program(), thread.command()
    if _only_reads(thread, program, command):
        return
    # Through a proxy, or to a name with many addresses, the command says best where it is going.
    named = [Address.parse(url) for word in command[1:] for url in _URL.findall(word)[:1]]
    named = [] if program.startswith("python") else [a._replace(port=a.port or 443) for a in named]
    if not (is_allowed(bounds, address) or (named and all(is_allowed(bounds, a) for a in named))):
        client = "native code" if program.startswith("python") else program
        refuse_host(bounds, [*named, address][0], f"connect, with {client}, to")


def _address(thread: StoppedThread) -> Address | None:
    """Return the target, or None if connecting sends nothing, as with a datagram socket."""
    protocol = os.getxattr(thread.descriptor(0), "system.sockprotoname")
    data = thread.memory(thread.arguments[1], min(thread.arguments[2], 128))
    (family,) = struct.unpack_from("H", data)
    if family == socket.AF_UNIX:
        path = os.fsdecode(data[2:].partition(b"\0")[0])
        return Address(os.path.join(os.readlink(thread.descriptor(None)), path)) if path else None
    if family not in (socket.AF_INET, socket.AF_INET6) or b"TCP" not in protocol:
        return None
    host = socket.inet_ntop(family, data[4:8] if family == socket.AF_INET else data[8:24])
    return Address(host.removeprefix("::ffff:"), int.from_bytes(data[2:4], "big"))


def _only_reads(thread: StoppedThread, program: str, command: list[str]) -> bool:
    if program in _SENDING_OPTIONS:
        return not _SENDING_OPTIONS[program].search("\0".join([*command, ""]))
    if program == "java":
        return any(word.startswith("org.apache.spark.") for word in command)
    if program.startswith(("git", "ssh")):
        return _is_git_fetching(thread)
    callers = thread.libraries_on_stack(_SHALLOW_STACK)
    if any("libcurl" in path for path in callers):
        callers = thread.libraries_on_stack(_DEEP_STACK)
    return program.startswith("python") and any(map(_CHECKED_LIBRARY.search, callers))


def _is_git_fetching(thread: StoppedThread) -> bool:
    """Check the commands of the parent processes too, because git connects from a helper."""
    process = psutil.Process(thread.id)
    commands = [p.cmdline() for p in (process, *process.parents()) if p.name() == "git"]
    words = {word for command in commands for word in command}
    return "push" not in words and not words.isdisjoint(_GIT_READS)
