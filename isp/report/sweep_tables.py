"""A sweep as text, for the terminal and the report."""

from isp.report.tables import Table, number, percent
from isp.studies.budget import Choice, Width, narrowest_alone
from isp.studies.precision_trials import Trial
from isp.studies.sweep import Sweep

_FIGURES = ("mean °", "p95 °", "max °", "PSNR dB", "flips", "saturations")
_USUAL_BUDGET = 0.1  # degrees


def sweep_facts(sweep: Sweep) -> dict[str, object]:
    baseline = sweep.baseline
    return {
        "frames": f"{baseline.frames} of {sweep.dataset} ({sweep.split})",
        "settings": ", ".join(f"{name} {value}" for name, value in sweep.settings.items()),
        "at full width": f"{baseline.mean_error:.4f}° from float, {baseline.psnr:.1f} dB",
        "not swept": f"{', '.join(sweep.idle)}: no effect on these frames" if sweep.idle else "none",
    }


def sweep_verdict(sweep: Sweep) -> str:
    if not (choice := sweep.choice):
        return "Each signal was narrowed alone. --budget DEG finds a whole table."
    checked, change = choice.checked, sum(choice.memory.values()) / sum(choice.memory_before.values()) - 1
    frames = f"{checked.frames} frame{'s' * (checked.frames > 1)}"
    return (
        f"The table {'does NOT meet' if choice.failures() else 'meets'} {choice.budget:g}° and "
        f"{choice.min_psnr:g} dB: it gives {checked.mean_error:.3f}° and {checked.psnr:.1f} dB on {frames} "
        f"that the search {'did not see' if _held_out(sweep, choice) else 'may have seen'}. "
        f"Memory changes by {percent(change, '+')}."
    )


def _held_out(sweep: Sweep, choice: Choice) -> bool:
    return (sweep.split, choice.check_split) == ("train", "test")


def summary_tables(sweep: Sweep) -> list[Table]:
    """The table that was found or, with no budget, how far each signal can go alone."""
    if sweep.choice:
        return _budget_tables(sweep, sweep.choice)
    widths = narrowest_alone(sweep.by_signal(), _USUAL_BUDGET, sweep.min_psnr)
    rows = [[w.signal, sweep.base.notation(w.signal), *_width_cells(w)] for w in widths]
    title = f"The fewest bits of each signal alone, for {_USUAL_BUDGET:g}° and {sweep.min_psnr:g} dB"
    note = "Errors add up when several are narrowed. --csv and --report have every width."
    return [Table(title, ["signal", "was", "format", "bits", *_FIGURES], rows, 3, note)]


def width_table(sweep: Sweep) -> Table:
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
    trials = {f"search ({sweep.split})": choice.fitted, f"check ({choice.check_split})": choice.checked}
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
            f"A table for {choice.budget:g}° and {choice.min_psnr:g} dB",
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
