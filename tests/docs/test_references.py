"""The references name all that exists and nothing else, and links lead somewhere."""

import inspect
import re
from pkgutil import iter_modules
from urllib.parse import unquote

import click
import pytest

import firmware_sim
import isp
from isp.cli import COMMANDS, _load
from tests.docs.pages import MANUAL, ROOT, prose


def sections(page):
    """The text under each heading of the second level."""
    parts = re.split(r"^## (.*)\n", prose(ROOT / "docs" / page), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def flags(text):
    """Those in the first column of its tables, and on the line that lists the shared ones."""
    places = re.findall(r"^\| (?:\\\||[^|])*|^Shared: .*", text, re.MULTILINE)
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(places)))


def test_every_command_has_a_section_and_no_other_has():
    assert {name for name in sections("commands.md") if name.startswith("isp ")} == {
        f"isp {name}" for name in COMMANDS
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_a_section_has_its_commands_options_and_no_others(name):
    page = sections("commands.md")
    text, shared = page[f"isp {name}"], page["What they share"]
    named = flags(text) | {"--json"}
    for line in re.findall(r"^Shared: .*", text, re.MULTILINE):
        assert flags(line) <= flags(shared)
        for group in re.findall(r"\[(\w+)\]\(#\1\)", line):
            named |= flags(re.search(rf"(?ms)^### {group.title()}\n(.*?)(^#|\Z)", shared)[1])
    options = [option for option in _load(name).params if isinstance(option, click.Option)]
    spellings = [{*option.opts, *option.secondary_opts} for option in options]
    assert [each for each in spellings if not each & named] == []
    assert named - set().union(*spellings) == set()


@pytest.mark.parametrize("package", [isp, firmware_sim])
def test_the_python_page_names_all_that_is_public_and_nothing_else(package):
    named = re.findall(rf"`{package.__name__}\.(\w+)[`(]", prose(ROOT / "docs/python.md"))
    assert set(named) - {module.name for module in iter_modules(package.__path__)} == set(package.__all__)


def test_the_python_page_gives_calls_their_arguments():
    packages = {"isp": isp, "firmware_sim": firmware_sim}
    calls = re.findall(r"^\| .*?`(isp|firmware_sim)\.(\w+)\((.*?)\)`", prose(ROOT / "docs/python.md"), re.M)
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
