"""The manual's examples run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order, in one empty folder. Its Python blocks share their names; its shell
commands share only files. A block that cannot run here has `<!-- not run: REASON -->` on the line before it, and is
only parsed. One with `<!-- needs a running page -->` gets a page at the usual address.
"""

import ast
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

import pytest
from command import ROOT, run
from markdown_it import MarkdownIt
from serving import serving
from typer.main import get_command

from selfdebias.cli import build_app
from selfdebias.core.methods import METHODS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NOT_RUN = re.compile(r"<!-- not run: .+ -->")
NEEDS_PAGE, USUAL_ADDRESS = "<!-- needs a running page -->", "http://127.0.0.1:7860"
OWN_COMMAND = re.compile(r"^((?:\w+=\S* +)*selfdebias .*)", re.MULTILINE)
WITHOUT_SHELL = re.compile(r"selfdebias ([^|<>&;$*~`]+?)(?: > (\S+))?(?: +#.*)?")
SOURCE_FILE = re.compile(r"(benchmarks|core|demo|docs|evaluation|selfdebias|tests|training)/[\w/.-]+")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    code: str
    marker: str

    @property
    def runs(self):
        return not NOT_RUN.fullmatch(self.marker)

    @property
    def shell_parts(self):
        """Each `selfdebias` command, and the stretches of other commands between them."""
        return [part for part in OWN_COMMAND.split(self.code.replace("\\\n", " ")) if part.strip()]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline_tokens_of(page):
    return [child for token in tokens_of(page) for child in token.children or ()]


def blocks_of(page):
    return [
        Block(f"{page.name}, line {token.map[0] + 1}", token.info.strip(), token.content, marker_of(before))
        for before, token in pairwise([None, *tokens_of(page)])
        if token.type in ("fence", "code_block")
    ]


def marker_of(token):
    return token.content.strip() if token and token.type == "html_block" else ""


def anchors_of(page):
    """As GitHub makes them."""
    titles = (title for opening, title in pairwise(tokens_of(page)) if opening.type == "heading_open")
    texts = ("".join(child.content for child in title.children) for title in titles)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def without_effects(command):
    command.callback = None
    for subcommand in getattr(command, "commands", {}).values():
        without_effects(subcommand)
    return command


def arguments_of(line):
    words = shlex.split(line, comments=True)
    end = next((place for place, word in enumerate(words) if word in ("|", "<", ">", ">>", "&", "&&")), None)
    return words[words.index("selfdebias") + 1 : end]


def run_shell(part, capsys):
    """(status, stderr). A process of its own would spend seconds on importing torch."""
    if not (plain := WITHOUT_SHELL.fullmatch(part)):
        done = subprocess.run(
            ["sh", "-ec", part], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )
        return done.returncode, done.stderr
    status, out, err = run(capsys, *arguments_of(part))
    if plain[2]:
        Path(plain[2]).write_text(out, encoding="utf-8")
    return status, err


@pytest.fixture
def new_user(monkeypatch, tmp_path, tmp_path_factory):
    """With no files, guides or keys."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ("SELFDEBIAS_GUIDES", "SELFDEBIAS_CACHE"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("home")))
    for name in [name for name in os.environ if name.endswith("_API_KEY")]:
        monkeypatch.delenv(name)
    with patch.dict(METHODS):  # An example adds one.
        yield


@every_page
def test_the_examples_run(page, new_user, capsys, tmp_path):
    names = {"__name__": "__main__"}
    for block in (block for block in blocks_of(page) if block.runs):
        if block.marker == NEEDS_PAGE:
            with serving(tmp_path) as server:
                exec(compile(block.code.replace(USUAL_ADDRESS, server.url), block.place, "exec"), names)
                names["client"].close()
        elif block.language == "python":
            exec(compile(block.code, block.place, "exec"), names)
        for part in block.shell_parts if block.language == "sh" else ():
            assert not re.search(r"selfdebias serve|app\.py|--push", part), f"{block.place} needs <!-- not run: ... -->"
            status, err = run_shell(part, capsys)
            assert status == 0, f"{block.place}: {part}\n{err}"


@every_page
def test_examples_that_are_not_run_have_real_commands_options_and_imports(page):
    command_line = without_effects(get_command(build_app()))
    for block in (block for block in blocks_of(page) if not block.runs):
        if block.language == "python":
            imports = [node for node in ast.parse(block.code).body if isinstance(node, ast.Import | ast.ImportFrom)]
            exec(compile(ast.Module(imports, []), block.place, "exec"), {})
        for line in filter(OWN_COMMAND.match, block.shell_parts):
            command_line.main(arguments_of(line), standalone_mode=False)


@every_page
def test_no_example_is_passed_over_for_its_label(page):
    unread = ("", "bash", "shell", "console", "py")
    assert not [block.place for block in blocks_of(page) if block.language in unread], "Label it sh, python or text."


@every_page
def test_links_anchors_and_named_source_files_exist(page):
    for token in inline_tokens_of(page):
        link = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
        target = page.parent / unquote(link.path) if link.path else page
        if not link.scheme:
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in anchors_of(target), link.geturl()
        if token.type == "code_inline" and SOURCE_FILE.fullmatch(token.content):
            assert (ROOT / token.content).exists(), token.content
