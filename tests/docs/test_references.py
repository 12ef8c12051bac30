"""The references name all that exists and nothing else, and links lead somewhere."""

import inspect
import re
import runpy
from pathlib import Path
from pkgutil import iter_modules, resolve_name
from urllib.parse import unquote

import click
import pytest

import firmware_sim
import hil_tests
import isp
from isp.awb.estimators import ESTIMATORS
from isp.cli import COMMANDS, _load
from isp.stage_list import STAGES
from tests.docs.pages import MANUAL, ROOT, prose

FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
# Those of pytest, and of other programs.
OTHER_FLAGS = {"--system-site-packages", "--junitxml", "-k", "-x"}


def flags_of(name):
    options = [option for option in _load(name).params if isinstance(option, click.Option)]
    return {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


def code_spans(page):
    return re.findall(r"`([^`\n]+)`", prose(page))


def test_the_commands_page_is_current():
    written = runpy.run_path(str(ROOT / "docs/write_commands.py"))["page"]()
    assert (ROOT / "docs/commands.md").read_text("utf-8") == written, "run python docs/write_commands.py"


@pytest.mark.parametrize(
    ("option", "names"),
    [("skip", {stage.name for stage in STAGES if stage.optional}), ("awb", set(ESTIMATORS))],
)
def test_the_help_names_every_choice(option, names):
    """It spells them out, since importing them would slow every --help."""
    (text,) = (each.help for each in _load("run").params if each.name == option)
    assert names and names <= set(re.findall(r"[\w-]+", text))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_section_has_its_commands_options_and_no_others(name):
    parts = re.split(r"^###? (.*)\n", prose(ROOT / "docs/commands.md"), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    text = sections[f"isp {name}"]
    text += "".join(sections[group.title()] for group in re.findall(r"\[(\w+)\]\(#\1\)", text))
    assert set(FLAG.findall(" ".join(re.findall(r"`(-.*?)`", text)))) == flags_of(name)


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_the_options_in_the_text_exist(page):
    rig = set(
        re.findall(r'"(--[a-z-]+)"', Path(hil_tests.__file__).with_name("conftest.py").read_text("utf-8"))
    )
    known = set().union(*map(flags_of, COMMANDS), rig, OTHER_FLAGS)
    for span in code_spans(page):
        first, second, *_ = *span.split(), ""
        if first == "isp" and second in COMMANDS:
            assert set(FLAG.findall(span)) <= flags_of(second), span
        elif first.startswith("-"):
            assert set(FLAG.findall(span)) <= known, span


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_the_python_names_in_the_text_exist(page):
    for span in code_spans(page):
        if name := re.match(r"(isp|firmware_sim)(\.\w{2,})+", span):
            resolve_name(name[0])


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/[\w-]+\.md)\)", prose(ROOT / "README.md").partition("## Manual")[2])
    assert sorted(ROOT / name for name in listed) == MANUAL[1:]


@pytest.mark.parametrize("package", [isp, firmware_sim])
def test_the_python_page_names_all_that_is_public_and_nothing_else(package):
    named = re.findall(rf"`{package.__name__}\.(\w+)[`(]", prose(ROOT / "docs/python.md"))
    assert set(named) - {module.name for module in iter_modules(package.__path__)} == set(package.__all__)


def test_the_python_page_gives_calls_their_arguments():
    packages = {"isp": isp, "firmware_sim": firmware_sim}
    calls = re.findall(r"`(isp|firmware_sim)\.(\w+)\((.*?)\)`", prose(ROOT / "docs/python.md"))
    assert len(calls) >= len(COMMANDS)
    for package, name, listed in calls:
        parameters = inspect.signature(getattr(packages[package], name)).parameters.values()
        real = ["…" if each.kind is each.VAR_KEYWORD else each.name for each in parameters]
        if (keyword := inspect.Parameter.KEYWORD_ONLY) in (kinds := [each.kind for each in parameters]):
            real.insert(kinds.index(keyword), "*")
        assert listed == ", ".join(real), name


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{n}" if (n := slugs[:i].count(slug)) else slug for i, slug in enumerate(slugs)}


@pytest.mark.parametrize("page", sorted({*MANUAL, *ROOT.glob("*.md")}), ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = unquote(link).partition("#")
        target = (page.parent / file).resolve() if file else page
        # Beside an installed wheel only the pages are there, and not the source that they point to.
        if target.suffix != ".md" and ROOT / "docs" not in target.parents and not (ROOT / "isp").is_dir():
            continue
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
