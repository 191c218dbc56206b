"""What can be checked of the manual without running it."""

import ast
import dataclasses
import inspect
import re
import typing
from pathlib import Path

import pytest
import typer

import tfblm
from tests.docs.pages import PAGES, ROOT, blocks, inline, tokens
from tfblm.cli.main import make_app
from tfblm.results.base import Result, StudyResult

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


def command_of(words):
    """The subcommand that these words start with, and the rest of them."""
    command = typer.main.get_command(make_app(words))
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@each_page
def test_examples_that_are_not_run_still_fit_the_commands_and_functions(page):
    for block in (block for block in blocks(page) if not block.runs):
        for arguments in block.commands:
            command, rest = command_of(arguments)
            command.make_context(command.name, rest)
        for node in ast.walk(ast.parse(block.text if block.language == "python" else "")):
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("tfblm."):
                keywords = dict.fromkeys(keyword.arg for keyword in node.keywords)
                inspect.signature(getattr(tfblm, node.func.attr)).bind(*node.args, **keywords)


@each_page
def test_commands_within_sentences_have_the_options_named(page):
    for code in inline(page, "code_inline"):
        if code.content.startswith("tfblm "):
            command, rest = command_of(code.content.split()[1:])
            known = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
            assert {word for word in rest if word[:2] == "--"} <= {*known, "--help"}, code.content


@each_page
def test_every_definition_is_used_by_a_command_that_runs(page):
    run = [arguments for block in blocks(page) if block.runs for arguments in block.commands]
    used = {Path(word).stem for arguments in run for word in arguments}
    for block in blocks(page):
        if block.language == "toml":
            assert block.file and Path(block.file).stem in used, block.place


def anchors(page):
    """As GitHub makes them."""
    parsed = tokens(page)
    titles = (parsed[i + 1].content for i, one in enumerate(parsed) if one.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    found = [token.attrs["href"] for token in inline(page, "link_open")]
    found += [token.attrs["src"] for token in inline(page, "image")]
    for file, _, anchor in (link.partition("#") for link in found if "://" not in link):
        yield (page.parent / file).resolve() if file else page, anchor


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists() and target.is_relative_to(ROOT), target
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_every_page_is_linked_from_another():
    linked = {target for page in PAGES.values() for target, _ in links(page) if target != page}
    assert linked >= set(PAGES.values()) - {PAGES["README"]}


def reference(name):
    """How api.md must start a name's entry: what it takes and, after an arrow, what it gives."""
    public = getattr(tfblm, name)
    signature = inspect.signature(public)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    if hasattr(public, "options"):
        bare = [p for p in bare if p.kind is not p.KEYWORD_ONLY]
        bare.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    entry = f"`{name}{inspect.Signature(bare)}`".replace("'", '"')
    if inspect.isclass(public):
        return entry
    result = typing.get_type_hints(public)["return"]
    result = next(iter(typing.get_args(result)), result)
    assert result.__dataclass_params__.frozen and issubclass(result, Result)
    shared = StudyResult.__dataclass_fields__ if issubclass(result, StudyResult) else ()
    own = (field.name for field in dataclasses.fields(result) if field.name not in shared)
    return f"{entry} → " + ", ".join(f"`{name}`" for name in own)


@pytest.mark.parametrize("name", tfblm.__all__)
def test_a_public_docstring_has_every_argument_and_an_example(name):
    public = getattr(tfblm, name)
    text = inspect.getdoc(public).partition("Args:")[2]
    described = set(re.findall(r"^    \*?(\w+): ", text, re.MULTILINE))
    assert described >= set(inspect.signature(public).parameters) and ">>> " in text


def test_the_api_page_has_every_public_name_as_it_is():
    text = " ".join(PAGES["api"].read_text("utf-8").split())
    entries = re.findall(r" - (`\w+\(.*?\)`(?: → `\w+`(?:, `\w+`)*)?)", text)
    assert sorted(entries) == sorted(map(reference, tfblm.__all__))
