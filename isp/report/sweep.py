"""The tables and the report of `isp precision`, with four measures against each signal's width."""

from typing import Any

from isp.io.files import PathLike
from isp.report.page import Picture, Section, new_figure, plot_style, write_page
from isp.report.tables import Table, in_full, number, percent, plain, setting
from isp.studies.sweep import Sweep
from isp.studies.sweep.budget import Choice, Width, narrowest_alone
from isp.studies.sweep.trials import Trial

_FIGURES = ("mean °", "p95 °", "max °", "PSNR dB", "flips", "saturations")
_USUAL_BUDGET = 0.1  # degrees
_COLUMNS = 7
# A field of `Trial`: its heading, and its scale with the range that is linear on it.
_MEASURES: dict[str, tuple[str, dict[str, Any]]] = {
    "mean_error": ("Mean error of the light, in degrees", {"value": "symlog", "linthresh": 0.01}),
    "psnr": ("PSNR of the preview, in dB", {"value": "linear"}),
    "flips": ("Detections that differ", {"value": "symlog", "linthresh": 1}),
    "saturations": ("Saturations in a frame", {"value": "linear"}),
}


def sweep_facts(sweep: Sweep) -> dict[str, object]:
    """Return the frames, the settings and the error at full width as text."""
    baseline = sweep.baseline
    added = f", or {sweep.built_in} built-in scenes where those do worse" * bool(sweep.built_in)
    return {
        "frames": f"{baseline.frames} of {sweep.dataset} ({sweep.split}){added}",
        "settings": ", ".join(f"{name} {setting(value)}" for name, value in sweep.settings.items()),
        "at full width": f"{baseline.mean_error:.4f}° from float, {baseline.psnr:.1f} dB",
        "not swept": f"{', '.join(sweep.idle)}: no effect on these frames" if sweep.idle else "none",
    }


def sweep_verdict(sweep: Sweep) -> str:
    """Return whether the table that was found meets the budget."""
    if not (choice := sweep.choice):
        return "Each signal was narrowed alone. --budget DEG finds a whole table."
    checked, change = choice.checked, sum(choice.memory.values()) / sum(choice.memory_before.values()) - 1
    frames = f"{checked.frames} frame{'s' * (checked.frames > 1)}"
    return (
        f"The table {'does NOT meet' if choice.failures() else 'meets'} "
        f"{_aim(choice.budget, choice.min_psnr)}: "
        f"it gives {checked.mean_error:.3f}° and {checked.psnr:.1f} dB on {frames} "
        f"that the search {'did not see' if _held_out(sweep, choice) else 'may have seen'}. "
        f"Memory changes by {percent(change, '+')}."
    )


def _aim(degrees: float, decibels: float) -> str:
    return f"{in_full(degrees)}° and {in_full(decibels)} dB"


def _held_out(sweep: Sweep, choice: Choice) -> bool:
    return (sweep.split, choice.check_split) == ("train", "test")


def summary_tables(sweep: Sweep) -> list[Table]:
    """Return the table that was found or, with no budget, how far each signal can go alone."""
    if sweep.choice:
        return _budget_tables(sweep, sweep.choice)
    widths = narrowest_alone(sweep.by_signal(), _USUAL_BUDGET, sweep.min_psnr)
    rows = [[w.signal, sweep.base.notation(w.signal), *_width_cells(w)] for w in widths]
    title = f"The fewest bits of each signal alone, for {_aim(_USUAL_BUDGET, sweep.min_psnr)}"
    note = "Errors add up when several are narrowed. --csv and --report have every width."
    return [Table(title, ["signal", "was", "format", "bits", *_FIGURES], rows, 3, note)]


def width_table(sweep: Sweep) -> Table:
    """Return the errors of every signal at every width."""
    rows = [[width.signal, *_width_cells(width)] for width in sweep.widths]
    note = "Flips are detections that differ from float. Saturations are per frame, in all stages."
    return Table(
        "One signal at a time, against float", ["signal", "format", "bits", *_FIGURES], rows, 2, note
    )


def _width_cells(width: Width) -> list[str]:
    return [width.table.notation(width.signal), str(width.bits), *_figures(width.trial)]


def _budget_tables(sweep: Sweep, choice: Choice) -> list[Table]:
    base, table = sweep.base, choice.table
    formats = [
        [s, base.notation(s), table.notation(s), str(base.formats[s].bits), str(table.formats[s].bits)]
        for s in sweep.by_signal()
    ]
    trials = {f"search ({sweep.split})": choice.fitted}
    if choice.checked != choice.fitted:  # on the very same frames it would only seem to confirm
        trials[f"check ({choice.check_split})"] = choice.checked
    errors = [[name, str(trial.frames), *_figures(trial)] for name, trial in trials.items()]
    before, after = choice.memory_before, choice.memory
    memory = [
        [
            kind.replace("_bytes", "s"),
            number(was / 1024, 1),
            number(now / 1024, 1),
            percent(now / was - 1, "+"),
        ]
        for kind, was, now in ((kind, before[kind], after[kind]) for kind in before)
    ]
    return [
        Table(
            f"A table for {_aim(choice.budget, choice.min_psnr)}",
            ["signal", "was", "is", "bits before", "bits"],
            formats,
            3,
        ),
        Table(
            "As a whole, against float",
            ["on", "frames", *_FIGURES],
            errors,
        ),
        Table("Packed memory", ["", "KiB before", "KiB", "change"], memory),
    ]


def _figures(trial: Trial) -> list[str]:
    errors = (number(error, 3) for error in (trial.mean_error, trial.p95_error, trial.max_error))
    return [*errors, number(trial.psnr, 1), str(trial.flips), number(trial.saturations, 0)]


def write_report(path: PathLike, sweep: Sweep) -> None:
    """Write the summary, and a plot of each measure against each signal's width."""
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


@plot_style()
def _curves(sweep: Sweep, measure: str) -> Picture:
    from matplotlib.ticker import MaxNLocator

    (_, scale), signals, choice = _MEASURES[measure], sweep.by_signal(), sweep.choice
    rows = -(-len(signals) // _COLUMNS)
    height = 0.1 + 1.5 * rows
    figure = new_figure(11, height)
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
    grid[0, 0].yaxis.set_major_formatter(lambda value, _: plain(value))
    marks = (" Dotted: the width chosen." if choice else "") + (" Dashed: the budget." if limit else "")
    return Picture.of_figure(figure, f"Against float, by width in bits.{marks}")
