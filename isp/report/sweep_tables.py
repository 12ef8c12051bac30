"""A sweep as text, for the terminal and the report."""

from isp.report.tables import Table, number, percent
from isp.studies.budget import Choice
from isp.studies.precision_trials import Trial
from isp.studies.sweep import Sweep

_FIGURES = ("mean °", "p95 °", "max °", "PSNR dB", "flips", "saturations")


def sweep_facts(sweep: Sweep) -> dict[str, object]:
    baseline = sweep.baseline
    return {
        "frames": f"{baseline.frames} of {sweep.dataset} ({sweep.split})",
        "settings": ", ".join(f"{name} {value}" for name, value in sweep.settings.items()),
        "at full width": f"{baseline.mean_error:.4f}° from float, {baseline.psnr:.1f} dB",
        "not swept": f"{', '.join(sweep.idle)}: no effect on these frames" if sweep.idle else "none",
    }


def width_table(sweep: Sweep) -> Table:
    rows = [[w.signal, w.table.notation(w.signal), str(w.bits), *_figures(w.trial)] for w in sweep.widths]
    note = "Flips are detections that differ from float. Saturations are per frame, in all stages."
    return Table(
        "One signal at a time, against float", ["signal", "format", "bits", *_FIGURES], rows, 2, note
    )


def budget_tables(sweep: Sweep, choice: Choice) -> list[Table]:
    base, table = sweep.base, choice.table
    formats = [
        [s, base.notation(s), table.notation(s), str(base.formats[s].bits), str(table.formats[s].bits)]
        for s in sweep.by_signal()
    ]
    trials = {f"search ({sweep.split})": choice.fitted, f"check ({choice.check_split})": choice.checked}
    errors = [[name, str(trial.frames), *_figures(trial)] for name, trial in trials.items()]
    held_out = (sweep.split, choice.check_split) == ("train", "test")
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
            note="" if held_out else "The check includes frames that the search saw.",
        ),
        Table("Memory, packed to each signal's width", ["", "KiB before", "KiB", "change"], memory),
    ]


def _figures(trial: Trial) -> list[str]:
    errors = (number(error, 3) for error in (trial.mean_error, trial.p95_error, trial.max_error))
    return [*errors, number(trial.psnr, 1), str(trial.flips), number(trial.saturations, 0)]
