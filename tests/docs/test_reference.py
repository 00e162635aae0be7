"""The manual's links lead somewhere, and its references agree with the code."""

import inspect
import json
import re

import command_reference
import pytest
from manual import PAGES, ROOT, Page, broken_links

import ivcore
from ivcore import testing


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_and_anchors_exist(page):
    assert not list(broken_links(page))


def test_broken_links_are_found(tmp_path):
    (tmp_path / "a.md").write_text("# The `top`: 1\n[a](#the-top-1) [b](a.md#end) ![c](c.svg) [d](a.md)")
    assert list(broken_links(Page(tmp_path / "a.md"))) == ["a.md#end", "c.svg"]


def test_the_readme_lists_every_page():
    assert not {f"docs/{path.name}" for path in ROOT.glob("docs/*.md")} - set(Page(ROOT / "README.md").links)


def test_the_page_of_commands_is_current():
    written = command_reference.PAGE.read_text(encoding="utf-8")
    assert written == command_reference.reference(), "Run: python tests/helpers/command_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_the_commands_options_and_scripts_that_sentences_name_exist(page):
    options = {
        name: {spelling for each in command.params for spelling in each.opts + each.secondary_opts} | {"--help"}
        for name, command in command_reference.commands()
    }
    for span in page.code_spans:
        named = set(re.findall(r"--[a-z-]+", span))
        if command := re.match(r"ivcore [a-z]+( new)?", span):
            assert named <= options[command[0]], span
        elif span.startswith("--"):
            assert named <= set().union(*options.values()), span
        for script in re.findall(r"\btests/[\w/]+\.py", span):
            assert (ROOT / script).exists()


def test_the_api_page_has_every_public_name_and_no_other():
    named = {found[1] for span in Page(ROOT / "docs/api.md").code_spans if (found := re.match(r"ivcore\.(\w+)", span))}
    assert named == {*ivcore.__all__, "testing", "report"}
    assert all(f"ivcore.testing.{name}" in (ROOT / "docs/api.md").read_text("utf-8") for name in testing.__all__)


def test_the_api_page_gives_the_true_parameters():
    owners = {"ivcore": ivcore, "ivcore.Study": ivcore.Study, "study": ivcore.Study, "emulator": ivcore.Emulator}
    spans = set(Page(ROOT / "docs/api.md").code_spans) - {"study.toml"}
    calls = [re.fullmatch(r"(ivcore|ivcore\.Study|study|emulator)\.(\w+)(\(.*\))?", span) for span in spans]
    assert sum(map(bool, calls)) > 50
    for span, owner, name, written in ((call[0], *call.groups()) for call in calls if call):
        if written:
            parameters = inspect.signature(getattr(owners[owner], name)).parameters.values()
            bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
            assert written == str(inspect.Signature(bare)).replace("'", '"'), span
        elif owner != "ivcore":
            assert name == "specification" or hasattr(owners[owner], name), span


def test_every_key_of_the_study_file_is_described():
    schema = json.loads((ROOT / "schemas/study.schema.json").read_text(encoding="utf-8"))
    keys = {key for model in [schema, *schema["$defs"].values()] for key in model.get("properties", {})}
    pages = [Page(ROOT / "docs" / name) for name in ("study-file.md", "probability.md", "matching.md")]
    described = {word for page in pages for span in page.code_spans for word in re.findall(r"\w+", span)}
    assert not sorted(keys - described)
