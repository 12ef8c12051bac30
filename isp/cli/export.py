"""`isp export`."""

import shlex
from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.errors import IspError
from isp.report.tables import Table, plain

_FOR_A_CHECK = ("check", "against", "require")


def _ends(text: str) -> tuple[float, float]:
    try:
        least, most = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"{text!r}. Give two numbers, as LEAST,MOST.") from None
    return least, most


@click.command("export")
@click.argument("source", metavar="[INPUT]", required=False, type=options.PATH)
@click.option(
    "-o", "--output", default="export", type=options.PATH, metavar="DIR", help="The folder to write."
)
@click.option("--frame", default=0, metavar="N", help="Which frame of INPUT, from 0.")
@click.option("--firmware", is_flag=True, help="Add the C library, a Makefile and a runner.")
@click.option("--staged", is_flag=True, help="Fuse no stages, and add the full-size vectors.")
@click.option(
    "--target",
    type=options.PATH,
    metavar="FILE",
    help="A target file with the frame rate, delays and tuning of the firmware's loop.",
)
@click.option(
    "--exposure-time",
    type=_ends,
    metavar="LEAST,MOST",
    help="The sensor's range of exposure times, in µs.  [default: its own, if known]",
)
@click.option(
    "--analogue-gain",
    type=_ends,
    metavar="LEAST,MOST",
    help="The sensor's range of analogue gains.  [default: its own, if known]",
)
@click.option(
    "--sequence",
    type=int,
    metavar="N",
    help="Check the loop on N frames of INPUT.  [default: ten generated frames]",
)
@click.option(
    "--check",
    type=options.PATH,
    metavar="DIR",
    help="Compare a device's dumps in this folder with an export's vectors.",
)
@click.option(
    "--against",
    type=options.PATH,
    metavar="DIR",
    help="The export that --check compares with.",
)
@click.option(
    "--require",
    default="any",
    metavar="WHICH",
    help="The stages that need a dump: any one, all, or c for those that the C library gives.",
)
@options.read_options
@options.pipeline_options()
@options.output_options()
def command(
    out: Output,
    source: Path | None,
    output: Path,
    check: Path | None,
    against: Path | None,
    require: str,
    **arguments: Any,
) -> None:
    """Write a C header with the quantised tables, and every stage's output for one frame of INPUT.

    With no INPUT, the frame is the demo's. With --firmware, the folder builds as a C library too.
    """
    from firmware_sim import check_dumps, export

    _refuse_mixed_options(bool(check))
    if check:
        checked = check_dumps(check, against, require)
        out.show(checked.as_dict, [checked.stages])
        out.finish(failures=checked.failures())
        return
    exported = export(source, output if options.is_typed("output") else None, **arguments)
    warn(*exported.warnings)
    rows = [
        [v["name"], v["format"], v["dtype"], "×".join(map(str, v["shape"])), v["c"] or ""]
        for v in (exported.manifest["input"], *exported.manifest["stages"])
    ]
    table = Table("Golden vectors", ["stage", "format", "type", "shape", "C function"], rows, 5)
    out.show(lambda: exported.manifest, [table])
    out.finish(exported.folder, closing=_advice(exported.manifest["firmware"], exported.folder))


def _advice(firmware: dict[str, Any] | None, folder: Path) -> str:
    if not firmware:
        return ""
    exposure = (
        "The loop leaves the sensor's exposure alone. --exposure-time and --analogue-gain give it ranges."
    )
    if firmware["exposure_time"]:
        ends = map(plain, (*firmware["exposure_time"], *firmware["analogue_gain"]))
        exposure = "The loop exposes for {} to {} µs, at analogue gains of {} to {}.".format(*ends)
    return (
        f"{exposure} "
        f"The library needs {firmware['memory_bytes']:,} bytes of RAM beside its stack, and its tables "
        f"{firmware['table_bytes']:,} of flash. To check it: make -C {shlex.quote(str(folder))} check"
    )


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
