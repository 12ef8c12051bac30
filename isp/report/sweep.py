"""The report of `isp precision`: four measures against each signal's width."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from isp.io.files import PathLike
from isp.report.page import Picture, Section, plot_style, write_page
from isp.report.sweep_tables import summary_tables, sweep_facts, sweep_verdict, width_table
from isp.studies.sweep import Sweep

_COLUMNS = 7
# A field of `Trial`: its heading, and its scale with the range that is linear on it.
_MEASURES: dict[str, tuple[str, dict[str, Any]]] = {
    "mean_error": ("Mean error of the light, in degrees", {"value": "symlog", "linthresh": 0.01}),
    "psnr": ("PSNR of the preview, in dB", {"value": "linear"}),
    "flips": ("Detections that differ", {"value": "symlog", "linthresh": 1}),
    "saturations": ("Saturations in a frame", {"value": "linear"}),
}


def write_report(path: PathLike, sweep: Sweep) -> None:
    sections = [
        Section(
            verdict=sweep_verdict(sweep),
            facts=sweep_facts(sweep),
            problems=sweep.failures(),
            tables=summary_tables(sweep),
        )
    ]
    if sweep.widths:
        sections += [
            Section(title, pictures=[_curves(sweep, name)]) for name, (title, _) in _MEASURES.items()
        ]
        sections.append(Section("Figures", tables=[width_table(sweep)]))
    if sweep.refused:
        sections.append(Section("Widths that cannot be run", notes=sweep.refused))
    write_page(path, "How few bits suffice", sections)


@plot_style
def _curves(sweep: Sweep, measure: str) -> Picture:
    (_, scale), signals, choice = _MEASURES[measure], sweep.by_signal(), sweep.choice
    rows = -(-len(signals) // _COLUMNS)
    height = 0.1 + 1.5 * rows
    figure = Figure((11, height))
    figure.set_layout_engine("none")  # laying out so many panels would take seconds
    margins = {"left": 0.06, "right": 0.99, "top": 1 - 0.25 / height, "bottom": 0.3 / height}
    grid = figure.subplots(rows, _COLUMNS, sharey=True, squeeze=False, gridspec_kw=margins | {"hspace": 0.55})
    limit = {"mean_error": choice.budget, "psnr": choice.min_psnr}.get(measure) if choice else None
    for axes, (signal, widths) in zip(grid.flat, signals.items(), strict=False):
        axes.plot([width.bits for width in widths], [getattr(width.trial, measure) for width in widths], ".-")
        axes.set_title(signal, fontsize="medium")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.grid(axis="y", color="0.92")
        if choice:
            axes.axvline(choice.table.formats[signal].bits, color="0.5", linestyle=":")
        if limit:
            axes.axhline(limit, color="crimson", linestyle="--", linewidth=0.8)
    for axes in grid.flat[len(signals) :]:
        axes.set_visible(False)
    grid[0, 0].set_yscale(**scale)
    grid[0, 0].autoscale_view()
    grid[0, 0].set_ylim(bottom=None if measure == "psnr" else 0)
    grid[0, 0].yaxis.set_major_formatter("{x:g}")
    marks = (" Dotted: the width chosen." if choice else "") + (" Dashed: the budget." if limit else "")
    return Picture.of_figure(figure, f"Against float, by width in bits.{marks}")
