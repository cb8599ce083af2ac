"""Looking, through /proc, at a thread that is stopped in a system call."""

import ctypes
import os
import sys
from dataclasses import dataclass

_LONGEST_PATH = 4096
_WORKING_FOLDER = -100
# ARM signs a return address in the bits above these.
_ADDRESS_BITS = (1 << 48) - 1


@dataclass(frozen=True)
class StoppedThread:
    id: int
    arguments: list[int]

    def proc(self, name: str) -> str:
        return f"/proc/{self.id}/{name}"

    def memory(self, address: int, size: int) -> bytes:
        """Read the thread's memory. The result is cut short where the mapped memory ends."""
        with open(self.proc("mem"), "rb", buffering=0) as file:
            return os.pread(file.fileno(), size, address)

    def text(self, at: int) -> str:
        """Return the string that the argument at this position points to."""
        address = self.arguments[at]
        data = self.memory(address, _LONGEST_PATH) if address else b""
        return os.fsdecode(data.partition(b"\0")[0])

    def descriptor(self, at: int | None) -> str:
        """Return the /proc link of the open file at this position, or of the working folder."""
        number = _WORKING_FOLDER if at is None else ctypes.c_int(self.arguments[at]).value
        return self.proc("cwd" if number == _WORKING_FOLDER else f"fd/{number}")

    def command(self) -> list[str]:
        with open(self.proc("cmdline"), "rb") as file:
            return os.fsdecode(file.read()).rstrip("\0").split("\0")

    def program(self) -> str:
        return os.path.basename(os.readlink(self.proc("exe")))

    def libraries_on_stack(self, depth: int) -> list[str]:
        """Return the files of the code that the top `depth` bytes of its stack lead back to."""
        with open(self.proc("syscall")) as file:
            stack = self.memory(int(file.read().split()[-2], 16), depth)
        with open(self.proc("maps")) as file:
            rows = [row.split(maxsplit=5) for row in file]
        code = [
            (range(*(int(end, 16) for end in row[0].split("-"))), row[5].strip())
            for row in rows
            if "x" in row[1] and row[5:]
        ]
        words = (int.from_bytes(stack[n : n + 8], sys.byteorder) for n in range(0, len(stack), 8))
        addresses = dict.fromkeys(word & _ADDRESS_BITS for word in words if word)
        return [path for address in addresses for span, path in code if address in span]
