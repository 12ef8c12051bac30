"""Write docs/commands.md from the commands' own help: python docs/write_commands.py"""

import inspect
import re
from pathlib import Path
from textwrap import fill

import click

from isp.cli import COMMANDS, _isp, options

PAGE = Path(__file__).with_name("commands.md")
OPENING = """\
# Commands

<!-- Written by docs/write_commands.py. To change this page, edit a command's help and run that script. -->

This page holds what `isp COMMAND --help` prints. `python -m isp` is the same program as `isp`, and
`isp --version` prints the release. [JSON output](json.md) lists the keys of `--json`, and
[Details](details.md) has the exit codes.

## Shared options"""
GROUPS = {
    "Reading": [options.read_options],
    "Pipeline": [options.pipeline_options()],
    "Workers": [options.jobs_option, options.cluster_option],
    "Output": [options.output_options("--csv", "--report")],
}


def described(command: click.Command) -> dict[str, str]:
    """Return each option's help, by its usage."""
    context = click.Context(command, **_isp.context_settings)
    records = (each.get_help_record(context) for each in command.params if isinstance(each, click.Option))
    return {usage: " ".join(text.split()) for usage, text in records}


def options_of(decorators: list[options.Decorator]) -> dict[str, str]:
    commands = (click.command()(decorate(lambda: None)) for decorate in decorators)
    return {usage: text for command in commands for usage, text in described(command).items()}


def wrapped(text: str, indent: str = "") -> str:
    return fill(text, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def listing(helps: dict[str, str]) -> str:
    return "\n".join(wrapped(f"- `{usage}`: {text}", "  ") for usage, text in helps.items())


def section(name: str, shared: dict[str, dict[str, str]]) -> list[str]:
    """Return a command's paragraphs. Of a shared option, only what its help adds is spelt out."""
    command = _isp.get_command(click.Context(_isp), name)
    helps, references = described(command), []
    own = dict(helps)
    for title, group in shared.items():
        taken = [usage for usage in group if usage in helps]
        if len(taken) == len(group):
            references.append(f"[{title.lower()}](#{title.lower()})")
        else:
            references += [f"`{usage.split()[0]}`" for usage in taken]
        own = {usage: text for usage, text in own.items() if group.get(usage) != text}
        for usage in own.keys() & group.keys():
            own[usage] = own[usage].replace(group[usage].partition(" [")[0], "As in the shared options.")
    usage = " ".join(["isp", name, *command.collect_usage_pieces(click.Context(command))])
    about = re.sub(r"\s+", " ", inspect.cleandoc(command.help))
    sharing = f"Shared options: {', '.join(references)}."
    return [f"## isp {name}", f"`{usage}`", wrapped(about), listing(own), sharing]


def page() -> str:
    shared = {title: options_of(decorators) for title, decorators in GROUPS.items()}
    paragraphs = [OPENING]
    for title, group in shared.items():
        paragraphs += [f"### {title}", listing(group)]
    for name in COMMANDS:
        paragraphs += section(name, shared)
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
