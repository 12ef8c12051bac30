"""`isp profile`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress
from isp.errors import IspError

if TYPE_CHECKING:
    from isp.studies.baseline import Baseline


@click.command("profile")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.PATH)
@click.option("--frames", default=200, metavar="N", help="How many frames to time.")
@click.option("--fps", default=30.0, metavar="RATE", help="The frame rate whose period is the budget.")
@click.option(
    "--cpu",
    metavar="NAME",
    help="Count instructions on an emulated cortex-m4, cortex-m7, cortex-a72 or cortex-a76.",
)
@click.option(
    "--mhz",
    type=float,
    metavar="CLOCK",
    help="With --cpu, the clock of the estimate.  [default: a usual one for that CPU]",
)
@click.option("--staged", is_flag=True, help="Time the front end's fused stages one by one.")
@click.option(
    "--worst-case/--no-worst-case",
    default=True,
    help="Force the stages that run only after a detection. A --baseline sets the default.",
)
@click.option("--preview/--no-preview", default=True, help="Render the preview.")
@click.option("--trace", type=options.OUTPUT_FILE, metavar="FILE.json", help="Write a trace for Perfetto.")
@click.option(
    "--baseline", type=options.PATH, metavar="FILE.json", help="Fail if slower than this --json output."
)
@click.option("--tolerance", default=0.2, metavar="SHARE", help="How much slower than the baseline may pass.")
@options.read_options
@options.pipeline_options("--backend", "--precision")
@options.output_options("--csv", "--report")
def command(
    out: Output,
    inputs: tuple[Path, ...],
    cpu: str | None,
    mhz: float | None,
    trace: Path | None,
    baseline: Path | None,
    tolerance: float,
    **arguments: Any,
) -> None:
    """Time each stage of the pipeline on the first frames of INPUT, on one thread.

    With --cpu, count the instructions of each in the firmware library instead.
    """
    from isp.options import guard_inputs
    from isp.report.profile import profile_facts, profile_tables, profile_verdicts, write_report
    from isp.report.trace import write_trace
    from isp.studies.baseline import Baseline
    from isp.studies.profiling import profile

    out.claim(guard_inputs([*inputs, *filter(None, [baseline])], arguments), trace)
    earlier = Baseline.load(baseline) if baseline else None
    if earlier and not options.is_typed("worst_case"):
        arguments["worst_case"] = earlier.is_worst_case
    if cpu is not None:
        return _count(out, inputs, cpu, earlier, tolerance, mhz=mhz, **_for_one_library(arguments, trace))
    if mhz is not None:
        raise IspError("--mhz is the clock of an emulated processor. Add --cpu NAME.")
    with show_progress() as progress:
        measured = profile(inputs, **arguments, progress=progress)
    slowdowns = earlier.slowdowns(measured.as_dict(), tolerance) if earlier else []
    warn(*measured.warnings)
    if trace:
        write_trace(trace, measured)
    out.show(
        lambda: measured.as_dict() | ({"slowdowns": slowdowns} if earlier else {}),
        [*profile_verdicts(measured), "", profile_facts(measured), "", *profile_tables(measured)],
    )
    out.finish(
        trace,
        rows=measured.rows,
        page=lambda path: write_report(path, measured, slowdowns),
        closing=f"No stage is slower than in {baseline}." if earlier and not slowdowns else "",
        failures=[*measured.problems, *slowdowns],
    )


def _for_one_library(arguments: dict[str, Any], trace: Path | None) -> dict[str, Any]:
    if trace:
        raise IspError("--cpu counts instructions, and has no times for a trace. Leave --trace out.")
    for name in "backend", "precision":
        if len(set(arguments[name])) > 1:
            raise IspError(f"--cpu counts one library at a time. Give --{name} once.")
    return arguments | {name: arguments[name][0] for name in ("backend", "precision")}


def _count(
    out: Output,
    inputs: tuple[Path, ...],
    cpu: str,
    earlier: "Baseline | None",
    tolerance: float,
    **arguments: Any,
) -> None:
    from firmware_sim import count_instructions
    from isp.report.counts import counts_facts, counts_table, counts_verdict, write_report

    with show_progress() as progress:
        counts = count_instructions(inputs, cpu, **arguments, progress=progress)
    slowdowns = earlier.slowdowns(counts.as_dict(), tolerance) if earlier else []
    warn(*counts.warnings)
    out.show(
        lambda: counts.as_dict() | ({"slowdowns": slowdowns} if earlier else {}),
        [counts_verdict(counts), "", counts_facts(counts), "", counts_table(counts)],
    )
    out.finish(
        rows=counts.rows,
        page=lambda path: write_report(path, counts, slowdowns),
        closing=f"No stage has grown past its limit from {earlier.path}."
        if earlier and not slowdowns
        else "",
        failures=[*counts.problems, *slowdowns],
    )
