"""The published hash vectors."""

import json

import pyarrow as pa

from support import FIXTURES


def load(name):
    return json.loads((FIXTURES / "hash" / name).read_text())


DIGESTS = load("digests.json")


def vector(name):
    return pa.ipc.open_file(FIXTURES / "hash" / f"{name}.arrow").read_all()
