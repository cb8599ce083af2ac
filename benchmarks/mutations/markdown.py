"""Printing scores as Markdown."""

from collections.abc import Iterable, Sequence


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)}, {sum(flags) / len(flags):.1%}" if flags else ""


def print_table(header: str, *rows: str) -> None:
    rule = "|---" * (header.count("|") + 1) + "|"
    print("", f"| {header} |", rule, *(f"| {row} |" for row in rows), sep="\n")


def print_list(title: str, items: Iterable[str]) -> None:
    if lines := [f"- {item}" for item in items]:
        print(f"\n**{title}**\n", *lines, sep="\n")
