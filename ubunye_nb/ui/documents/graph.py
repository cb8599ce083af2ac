"""Runs in order, with where each of their inputs came from."""

from collections.abc import Sequence

from ubunye_core.lineage.graph import Link, Step
from ubunye_core.model.errors import listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.receipt import Dataset
from ubunye_core.store.versions import Tables
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.document import Document, Span, Table
from ubunye_nb.ui.documents.outputs import unfolded
from ubunye_nb.ui.documents.routes import RunAt


def steps_table(steps: Sequence[Step], tables: Tables) -> Document:
    rows = [
        [
            Span(step.run.title, "strong", opens=RunAt(str(step.run.task), step.run.run_id)),
            Span(step.run.short_id, "code", full=step.run.run_id),
            Span(formats.instant(step.run.started)),
            Span(step.run.notebook or "-", "muted"),
            Span(listed(list(map(_origin, step.links)), 12) or "-"),
            Span(listed(_versions(step, tables, unfolded(step.run.outputs, {})), 12) or "-"),
        ]
        for step in steps
    ]
    return [Table(["Task", "Run", "Started", "Notebook", "Read", "Made"], rows)]


def steps_json(steps: Sequence[Step], tables: Tables) -> list[dict[str, object]]:
    return [
        {
            "task": str(step.run.task),
            "run_id": step.run.run_id,
            "notebook": step.run.notebook,
            "inputs": [
                {
                    "name": link.read.name,
                    "location": link.read.location,
                    "from": link.producer and link.producer.permanent,
                    "version": link.producer and link.producer.number,
                    "through_plain_cells": link.is_indirect,
                }
                for link in step.links
            ],
            "outputs": _versions(step, tables, step.run.outputs),
        }
        for step in steps
    ]


def _origin(link: Link) -> str:
    read = link.read
    if link.is_indirect:
        return f"{link.producer} through plain cells"
    if link.producer:
        is_renamed = read.name != link.producer.dataset.name and read.location == MEMORY
        return f"{link.producer} as {read.name}" if is_renamed else str(link.producer)
    return f"{read.name} (no task)" if read.location == MEMORY else read.location


def _versions(step: Step, tables: Tables, outputs: Sequence[Dataset]) -> list[str]:
    versions = filter(None, (tables.made_by(step.run, output.name) for output in outputs))
    return [f"{version.dataset.name}@{version.number}" for version in versions]
