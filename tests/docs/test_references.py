"""Every command in the manual is one that we have, and every link leads somewhere."""

import re
import shlex
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
from support import REPOSITORY
from support.manual import MARKDOWN, PAGES, shell_commands

from ubunye_nb.cli import commands
from ubunye_nb.ipython.task_line import task_command

every_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)

COMMAND = re.compile(
    r"(?:^|&& |^[A-Z_]+=\S+ )(?:(?:ubunye-nb|%ubunye)|(%%ubunye_task|# ubunye: task)) (.+?)(?= &&|$)"
)
# A usage line, as in `run NOTEBOOK... [-o FILE]`, has no real values to parse.
USAGE = re.compile(r"\[-|\.\.\.|\[flags\]|\b[A-Z]{4,}(?![\w=]*[\^~])\b(?<!@HEAD)")


@pytest.fixture(autouse=True)
def any_path_exists(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: Path(value))


def tokens(text):
    for token in MARKDOWN.parse(text):
        yield from token.children or [token]


def code_lines(text):
    for token in tokens(text):
        if token.type == "code_inline":
            yield token.content
        elif token.type == "fence" and token.info == "console":
            yield from (command.replace("\\\n", "") for command in shell_commands(token.content))
        elif token.type == "fence" and not token.info.endswith("output"):
            yield from re.sub(r"\\\n|\n +(?=\[-)", " ", token.content).splitlines()


def parse(command, words, *, is_usage):
    """Raise click.UsageError unless the command takes these words."""
    context = click.Context(command)
    if isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, inner, rest = command.resolve_command(context, words)
        parse(inner, rest, is_usage=is_usage)
    elif is_usage:
        known = {flag for p in command.get_params(context) for flag in (*p.opts, *p.secondary_opts)}
        for flag in re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(words)):
            if flag not in known:
                raise click.NoSuchOption(flag)
    elif words and words != ["--help"] and words != ["--version"]:
        command.make_context(command.name, words).close()


def wrong_commands(text):
    for line in code_lines(text):
        for is_task, arguments in COMMAND.findall(line):
            lexer = shlex.shlex(
                re.sub(r"{{.*?}}", "x", arguments), posix=True, punctuation_chars="|>;"
            )
            lexer.whitespace_split, lexer.commenters = True, ""
            words = []
            for word in lexer:
                if word in ("#", "|", ">", ";"):
                    break
                words.append(word)
            try:
                parse(
                    task_command if is_task else commands, words, is_usage=USAGE.search(arguments)
                )
            except click.MissingParameter:
                # Running text may name a command without its arguments.
                pass
            except click.UsageError as error:
                yield f"{line}: {error.format_message()}"


def anchors(path):
    """The ids that GitHub gives a page's headings."""
    parsed = MARKDOWN.parse(path.read_text("utf-8"))
    titles = [
        "".join(part.content for part in inline.children)
        for opening, inline in pairwise(parsed)
        if opening.type == "heading_open"
    ]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(text):
    for token in tokens(text):
        yield from filter(None, [token.attrGet("href"), token.attrGet("src")])
        if token.type.startswith("html"):
            yield from re.findall(r'(?:src|srcset|href)="(.*?)"', token.content)


def dead_links(path, text):
    for link in map(urlsplit, links(text)):
        target = path.parent / unquote(link.path) if link.path else path
        if link.scheme:
            continue
        if not target.exists() or (link.fragment and link.fragment not in anchors(target)):
            yield link.geturl()


@every_page
def test_every_command_parses(path):
    assert [*wrong_commands(path.read_text("utf-8"))] == []


@every_page
def test_every_link_resolves(path):
    assert [*dead_links(path, path.read_text("utf-8"))] == []


def flags_of(command):
    context = click.Context(command)
    yield from (p.opts for p in command.params if isinstance(p, click.Option) and not p.hidden)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield [name]
        yield from flags_of(command.get_command(context, name))


def test_every_command_and_flag_is_in_the_manual():
    pages = [path.read_text("utf-8") for path in PAGES if path.name != "CHANGELOG.md"]
    words = {
        word for page in pages for line in code_lines(page) for word in re.findall(r"[\w-]+", line)
    }
    spellings = [*flags_of(commands), *flags_of(task_command)]
    assert [names for names in spellings if words.isdisjoint(names)] == []


def test_the_readme_lists_every_page():
    readme = REPOSITORY / "README.md"
    listed = {REPOSITORY / urlsplit(link).path for link in links(readme.read_text("utf-8"))}
    assert set(PAGES) - listed - {readme} == set()


@pytest.mark.parametrize(
    "text",
    [
        "Run `ubunye-nb gaet`.",
        "Run `%ubunye lineage lsit`.",
        "```sh\nubunye-nb run a.ipynb && ubunye-nb gate --bsae main\n```",
        "```console\n$ ubunye-nb gate --rtol tiny | head\n```",
        "```sh\nubunye-nb run NOTEBOOK... [-dt DATE]\n    [--kernal NAME]\n```",
        "```python\n# ubunye: task a --hash rows-x9\n```",
    ],
)
def test_a_wrong_command_is_found(text):
    assert len([*wrong_commands(text)]) == 1


def test_a_dead_link_is_found():
    text = '[a](docs/ci.md) [b](docs/ci.md#none) [c](none.md) [d](#manual) <img src="none.png">'
    dead = dead_links(REPOSITORY / "README.md", text)
    assert [*dead] == ["docs/ci.md#none", "none.md", "none.png"]
