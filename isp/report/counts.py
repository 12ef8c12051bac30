"""The table and the report of `isp profile --cpu`."""

from collections.abc import Sequence

from firmware_sim.handover.counting import Counts
from isp.io.files import PathLike
from isp.report.page import Picture, Section, new_figure, plot_style, write_page
from isp.report.profile import mode_text
from isp.report.tables import Table, number, percent, plain

_FITS = {True: "would fit", None: "may or may not fit", False: "would NOT fit"}


def counts_verdict(counts: Counts) -> str:
    """Return the total, what it would mean for the frame rate, and where most of it goes."""
    found = counts.as_dict()
    total, slowest, mode = found["total"], found["slowest_stage"], counts.mode
    partly = found["meets_budget"] is not False and not mode["worst_case"]
    least, most = (plain(total[f"estimated_{end}_ms"]) for end in ("min", "max"))
    share = percent(counts.stages[slowest].total() / total["instructions"])
    return (
        f"A frame takes {total['instructions']:,} instructions on a {counts.processor.name}: an estimated "
        f"{least} to {most} ms at {counts.mhz:g} MHz, which {_FITS[found['meets_budget']]} {counts.fps:g} "
        f"frames a second{' on these frames' * partly}. The largest stage is {slowest}, with {share}."
    )


def counts_facts(counts: Counts) -> dict[str, str]:
    """Return the input, the mode, the library's sizes and the tools as text."""
    mode, frames = counts.mode, len(counts.totals)
    return {
        "input": counts.frame + f", which takes the most of {frames}" * (frames > 1),
        "frames": f"{mode['size']} {mode['format']}",
        "mode": mode_text(mode),
        "library": "{flash_bytes:,} bytes of flash, and at most {ram_bytes:,} of RAM".format(**counts.memory),
        **counts.tools,
    }


def counts_table(counts: Counts) -> Table:
    """Return a row for each stage, and the total."""
    figures = counts.rows()
    rows = [
        [
            row["name"],
            f"{row['instructions']:,}",
            percent(row["instructions"] / figures[-1]["instructions"]),
            *(number(row[f"estimated_{end}_ms"], 3) for end in ("min", "max")),
        ]
        for row in figures
    ]
    columns = "stage", "instructions", "share", "estimated ms, from", "to"
    return Table(f"Instructions on {counts.as_dict()['name']}", columns, rows, 1, counts.assumptions)


def write_report(path: PathLike, counts: Counts, slowdowns: Sequence[str] = ()) -> None:
    """Write the verdict, a plot and the tables. `slowdowns` are those against a baseline."""
    problems = [*slowdowns, *counts.problems, *counts.warnings]
    rows = [
        [stage, name, f"{count:,}"] for stage in counts.stages for name, count in counts.stages[stage].items()
    ]
    sections = [
        Section(verdict=counts_verdict(counts)),
        Section(facts=counts_facts(counts), problems=problems, pictures=[_bars(counts)]),
        Section(
            "Figures",
            tables=[counts_table(counts), Table("By kernel", ("stage", "kernel", "instructions"), rows, 2)],
        ),
    ]
    write_page(path, "Instructions per stage", sections)


@plot_style()
def _bars(counts: Counts) -> Picture:
    figure = new_figure(11, 0.8 + 0.22 * len(counts.stages))
    axes = figure.subplots()
    bars = axes.barh(list(counts.stages), [kernels.total() / 1e6 for kernels in counts.stages.values()])
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set(xlabel="millions of instructions", ylim=(len(counts.stages) - 0.4, -0.6))
    return Picture.of_figure(
        figure, f"Each stage on an emulated {counts.processor.name}, in the pipeline's order."
    )
