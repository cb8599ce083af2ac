"""The words for a key and for a scalar's move, for each audience."""

from collections.abc import Container, Sequence

from ubunye_core.adapters.values.outline import Entry
from ubunye_core.model.wording import Wording

_LONGEST_QUOTE = 40
_NOUNS = {"str": "text", "NoneType": "None", "int": "integer", "bool": "boolean"}
_UNNAMED = "[…]"


def joined(parts: Sequence[Wording], separator: str) -> Wording:
    return Wording(*(separator.join(filter(None, (p[side] for p in parts))) for side in range(3)))


def key_name(key: Entry, holder: Entry, typed: Container[str]) -> Wording:
    """Return one step of a path. A key that the code does not spell out may be data."""
    if key.label != "str" or key.text is None:
        number = _UNNAMED if key.number is None else f"[{key.number}]"
        return Wording(_UNNAMED, number, f"[{_quoted(key)}]" if key.form == "scalar" else _UNNAMED)
    is_attribute = holder.form == "attributes"
    if is_attribute and key.text.startswith("["):  # a part that has no name of its own
        return Wording.plain("" if key.text == "[items]" else f".{key.text.strip('[]')}")
    name = f".{key.text}" if is_attribute else f"[{_quoted(key)}]"
    is_known = key.text in typed or (is_attribute and holder.has_public_names)
    safe = name if is_known else ".…" if is_attribute else _UNNAMED
    return Wording(safe, safe, name)


def scalar_move(old: Entry, new: Entry) -> Wording:
    """Say how a value changed, when at least one of the two is a scalar."""
    was, now = (_NOUNS.get(side.label, side.label) for side in (old, new))
    retyped = f"{was} → {now}"
    if old.number is not None and new.number is not None:
        is_equal = old.number == new.number and was != now
        return Wording.plain(retyped) if is_equal else Wording.of_numbers(old.number, new.number)
    unquoted = retyped if was != now else "other text" if was == "text" else f"another {was}"
    if was == now == "bytes":
        unquoted = "other bytes"
    numbers = [
        f"{s.number:,.6g}" if s.label in ("int", "float") and s.number is not None else noun
        for s, noun in ((old, was), (new, now))
    ]
    skip = _shared_start(old.text or "", new.text or "")
    quotes = [_quoted(side, skip) for side in (old, new)]
    return Wording(
        unquoted,
        " → ".join(numbers) if was != now else unquoted,
        " → ".join(quotes) if quotes[0] != quotes[1] else unquoted,
    )


def _shared_start(old: str, new: str) -> int:
    """Return how much to skip so that a quote reaches the first difference."""
    same = next(
        (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b),
        min(len(old), len(new)),
    )
    return same - _LONGEST_QUOTE // 4 if same >= _LONGEST_QUOTE else 0


def _quoted(entry: Entry, skip: int = 0) -> str:
    if entry.number is not None:
        return f"{entry.number:.6g}" if isinstance(entry.number, float) else str(entry.number)
    if entry.text is None:
        return _NOUNS.get(entry.label, entry.label)
    end = skip + _LONGEST_QUOTE
    text = "…" * bool(skip) + entry.text[skip:end] + "…" * (len(entry.text) > end)
    return repr(text) if entry.label == "str" or not text.isprintable() else text
