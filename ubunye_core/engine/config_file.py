"""A YAML file of settings, read safely, with the line of anything wrong in it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.settings import KeyPath, SettingError

LARGEST_CONFIG_KB = 1024
MOST_VALUES = 100_000
DEEPEST = 32

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Safe YAML without 1.1's surprises, which read `NO` as false and `00123` as 83."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        plain = {
            "bool": r"(?i:true|false)",
            "int": r"[-+]?(0|[1-9][\d_]*)",
            "float": r"[^:]*",
            "timestamp": "",
            "value": "",
        }.get(tag.removeprefix(_TAG))
        return tag if plain is None or re.fullmatch(plain, value) else f"{_TAG}str"


class ConfigFile:
    def __init__(self, path: Path) -> None:
        """Read and parse the file. Raises UbunyeError."""
        self._path = path
        try:
            if path.stat().st_size > LARGEST_CONFIG_KB << 10:
                raise UbunyeError(f"{path} is over {LARGEST_CONFIG_KB} KB. Is it a config.yaml?")
            loader = _Loader(path.read_bytes())
            self._root = loader.get_single_node()
            if not (isinstance(self._root, yaml.MappingNode) and self._root.tag == f"{_TAG}map"):
                raise UbunyeError(f"{path} has no keys. It needs CONFIG, as the engine's file has.")
            self._check(self._root)
            self.data: dict[Any, Any] = loader.construct_document(self._root)
        except OSError as error:
            raise UbunyeError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
        except yaml.MarkedYAMLError as error:
            # Not the whole message, which quotes the line, password and all.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            advice = "Check the indentation, and quote any value that starts with {{"
            raise UbunyeError(f"{path}, line {line}: {error.problem}. {advice}.") from None
        # The last three are how PyYAML refuses a value that does not suit its `!!tag`.
        except (yaml.YAMLError, RecursionError, ValueError, AttributeError, LookupError):
            advice = "Save it as that, and check any value after a !!tag"
            raise UbunyeError(f"{path} is not YAML in UTF-8. {advice}.") from None

    def as_typed(self, key: str) -> str | None:
        """Return a top-level value's own text: `1.10`, not the number 1.1."""
        node = self._nodes((key,))[-1][1]
        is_scalar = isinstance(node, yaml.ScalarNode) and self.data[key] is not None
        return str(node.value) if is_scalar else None

    def error(self, error: SettingError) -> UbunyeError:
        line = self._nodes(error.key_path)[-1][0].start_mark.line + 1
        return UbunyeError(f"{self._path}, line {line}: {error}")

    def _nodes(self, key_path: KeyPath) -> list[tuple[yaml.Node, yaml.Node]]:
        """Return the key and the value at each step, as far as the file has them."""
        assert self._root
        found: list[tuple[yaml.Node, yaml.Node]] = [(self._root, self._root)]
        for step in key_path:
            node = found[-1][1]
            if isinstance(node, yaml.MappingNode):
                found += [pair for pair in node.value if pair[0].value == str(step)][-1:]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                found.append((node.value[step], node.value[step]))
        return found

    def _check(self, root: yaml.Node) -> None:
        """Refuse repeated keys, which YAML would drop silently, and aliases that multiply."""
        pending = [(root, 0)]
        for node, depth in pending:
            if len(pending) > MOST_VALUES or depth > DEEPEST:
                limits = f"{MOST_VALUES:,} values or {DEEPEST} levels"
                raise UbunyeError(f"{self._path} expands to more than {limits}. Simplify it.")
            if isinstance(node, yaml.SequenceNode):
                pending += [(item, depth + 1) for item in node.value]
            elif isinstance(node, yaml.MappingNode):
                seen = set()
                for key, value in node.value:
                    if isinstance(key, yaml.ScalarNode) and key.value in seen:
                        where = f"{self._path}, line {key.start_mark.line + 1}"
                        raise UbunyeError(f"{where}: {key.value} is there twice. Keep one.")
                    seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
                    pending += [(key, depth + 1), (value, depth + 1)]


def with_strings(data: Any, change: Callable[[str], str], key_path: KeyPath = ()) -> Any:
    """Return `data` with `change` applied to every string value. Raises SettingError."""
    if isinstance(data, dict):
        return {key: with_strings(v, change, (*key_path, str(key))) for key, v in data.items()}
    if isinstance(data, list):
        return [with_strings(item, change, (*key_path, n)) for n, item in enumerate(data)]
    try:
        return change(data) if isinstance(data, str) else data
    except UbunyeError as error:
        raise SettingError(key_path, str(error)) from None
