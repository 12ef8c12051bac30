"""`isp export`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, exit_on_failures, print_facts, print_json, print_table, warn
from isp.errors import IspError
from isp.report.tables import Table

_FOR_A_CHECK = ("check", "against", "require")


@click.command("export")
@click.argument("source", metavar="[INPUT]", required=False, type=options.PATH)
@click.option(
    "-o", "--output", default="export", type=options.PATH, metavar="DIR", help="The folder to write."
)
@click.option("--frame", default=0, metavar="N", help="Which frame of INPUT, from 0.")
@click.option(
    "--check", type=options.PATH, metavar="DIR", help="Compare the dumps here with an export's vectors."
)
@click.option("--against", type=options.PATH, metavar="DIR", help="Their export.  [default: the same folder]")
@click.option("--require", default="any", metavar="WHICH", help="The stages that need a dump: any, c or all.")
@options.read_options
@options.pipeline_options()
@options.json_option
def command(
    source: Path | None,
    output: Path,
    frame: int,
    check: Path | None,
    against: Path | None,
    require: str,
    reading: dict[str, Any],
    settings: dict[str, Any],
    as_json: bool,
) -> None:
    """Write a C header with the quantised tables, and every stage's output for one frame of INPUT.

    With no INPUT, the frame is the demo's.
    """
    from firmware_sim import export

    _refuse_mixed_options(bool(check))
    if check:
        _check(check, against, require, as_json)
        return
    exported = export(
        source, output if options.is_typed("output") else None, frame=frame, **reading, **settings
    )
    for warning in exported.warnings:
        warn(warning)
    if as_json:
        print_json(exported.manifest)
    else:
        rows = [
            [v["name"], v["format"], v["dtype"], "×".join(map(str, v["shape"])), v["c"] or ""]
            for v in (exported.manifest["input"], *exported.manifest["stages"])
        ]
        print_table(Table("Golden vectors", ["stage", "format", "type", "shape", "C kernel"], rows, 5))
    announce_files(exported.folder)


def _check(dumps: Path, against: Path | None, require: str, as_json: bool) -> None:
    from firmware_sim import check_dumps

    checked = check_dumps(dumps, against, require)
    (print_json if as_json else print_facts)(checked.as_dict() if as_json else checked.stages)
    exit_on_failures(checked.failures())


def _refuse_mixed_options(checking: bool) -> None:
    for parameter in click.get_current_context().command.params:
        name = parameter.name or ""
        if options.is_typed(name) and name != "as_json" and (name in _FOR_A_CHECK) != checking:
            flag = "INPUT" if name == "source" else parameter.opts[-1]
            raise IspError(
                f"--check takes all from the export, which --against names. Leave {flag} out."
                if checking
                else f"{flag} is for a check. Add --check DIR."
            )
