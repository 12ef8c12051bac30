"""`isp simulate`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, exit_on_failures, print_facts, print_json, print_table, say, warn
from isp.cli.progress import show_progress

_LARGEST_SHOWN = 10


@click.command("simulate")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=options.PATH)
@click.option("--target", type=options.PATH, metavar="FILE.toml", help="Frame rate, memory, delay and costs.")
@click.option("--scenario", metavar="NAME", help="still, light-step, pan or cut, made from the first frame.")
@click.option("--frames", type=int, metavar="N", help="How many.  [default: all, or 120 of a scenario]")
@click.option(
    "--interval", type=int, metavar="K", help="Recognise every K-th frame.  [default: the target's]"
)
@click.option("--spread/--no-spread", default=None, help="Share a recognition among its interval's frames.")
@click.option("--lock-at", type=int, metavar="N", help="Lock the gains before this frame.")
@click.option("--fit", is_flag=True, help="Find the shortest interval that keeps any frame in time.")
@click.option("--seed", default=0, metavar="N", help="Of a scenario's noise.")
@options.read_options
@options.pipeline_options()
@options.csv_option
@options.report_option
@options.json_option
def command(
    inputs: tuple[Path, ...],
    target: Path | None,
    reading: dict[str, Any],
    settings: dict[str, Any],
    csv: Path | None,
    report: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Run the frame loop in simulated time, on a sequence of frames or on a scenario made from one.

    With no INPUT, the frame is the demo's. It exits with 1 if the target is not met.
    """
    from firmware_sim import load_target, simulate
    from isp.options import guard_inputs
    from isp.report.csv_file import write_csv
    from isp.report.simulation import memory_table, simulation_facts, simulation_verdict

    device = load_target(target)
    guard_inputs([*inputs, *filter(None, [target, device.profile])], reading | settings).claim(csv, report)
    with show_progress() as progress:
        simulation = simulate(inputs or None, device, **arguments, **reading, **settings, progress=progress)
    for warning in simulation.warnings:
        warn(warning)
    if csv:
        write_csv(csv, simulation.rows())
    if report:
        from isp.report.simulation import write_report

        write_report(report, simulation)
    if as_json:
        print_json(simulation.as_dict())
    else:
        say(simulation_verdict(simulation))
        say()
        print_facts(simulation_facts(simulation))
        say()
        print_table(memory_table(simulation, _LARGEST_SHOWN))
    announce_files(csv, report)
    exit_on_failures([*simulation.problems, *simulation.shortfalls()])
