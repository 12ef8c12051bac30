"""From a sweep of single signals to one narrow table that meets a budget as a whole."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from isp.errors import IspError
from isp.precision import Precision
from isp.studies.precision_trials import Trial

# The search leaves room for frames that it has not seen.
_STANDARD_ERRORS, _SPARE_DB = 2, 1
_ROUNDS, _TABLES_IN_A_ROUND = 2, 5


@dataclass(frozen=True, eq=False)
class Width:
    """A table in which only `signal` may be narrower than at the start."""

    signal: str
    table: Precision
    trial: Trial

    @property
    def bits(self) -> int:
        return self.table.formats[self.signal].bits

    def as_dict(self) -> dict[str, Any]:
        form = self.table.notation(self.signal)
        return {"signal": self.signal, "bits": self.bits, "format": form, **asdict(self.trial)}


@dataclass(frozen=True, eq=False)
class Choice:
    budget: float
    min_psnr: float
    table: Precision
    fitted: Trial  # on the search's frames
    check_split: str
    checked: Trial
    memory_before: dict[str, int]
    memory: dict[str, int]

    def failures(self) -> list[str]:
        checked = self.checked
        if checked.mean_error <= self.budget and checked.psnr >= self.min_psnr:
            return []
        return [
            f"the table gives {checked.mean_error:.3f}° and {checked.psnr:.1f} dB on the {self.check_split} "
            f"frames, against a budget of {self.budget:g}° and {self.min_psnr:g} dB, so it is not written. "
            "Give more --frames, or a wider budget."
        ]

    def as_dict(self) -> dict[str, Any]:
        return {
            "degrees": self.budget,
            "min_psnr": self.min_psnr,
            "met": not self.failures(),
            "table": {signal: asdict(form) for signal, form in self.table.formats.items()},
            "fitted": asdict(self.fitted),
            "checked": {"split": self.check_split, **asdict(self.checked)},
            "memory_before": self.memory_before,
            "memory": self.memory,
        }


def narrowest_table(
    base: Precision,
    widths: Sequence[Width],
    budget: float,
    min_psnr: float,
    measure: Callable[[list[Precision]], list[Trial]],
) -> tuple[Precision, Trial]:
    """Take the narrowings from the most harmless on, and search for the longest run that passes whole.

    `widths` has each signal's widest first. If not even `base` passes, that is returned.
    """

    def harm(trial: Trial) -> float:
        """The share of the budget that is used, by the light or by the preview."""
        error = trial.mean_error + _STANDARD_ERRORS * trial.standard_error
        return max(error / budget, 10 ** ((min_psnr + _SPARE_DB - trial.psnr) / 10))

    # A width counts as no better than a wider one, which luck could make it seem.
    worst: dict[str, float] = {}
    ranked = []
    for width in widths:
        worst[width.signal] = max(worst.get(width.signal, 0), harm(width.trial))
        if worst[width.signal] <= 1 and width.table is not base:
            ranked.append((worst[width.signal], width))
    ranked.sort(key=lambda pair: pair[0])

    def table_of(count: int) -> Precision | None:
        rows = {width.signal: width.table.formats[width.signal] for _, width in ranked[:count]}
        try:
            return replace(base, formats={**base.formats, **rows})
        except IspError:  # together they could overflow an accumulator
            return None

    # Each round reads the frames once for several tables, and keeps the last before the first that fails.
    passes, fails, trials = 0, len(ranked) + 1, dict[int, Trial]()
    for _ in range(_ROUNDS):
        spaced = {
            passes + (fails - passes) * i // (_TABLES_IN_A_ROUND + 1) for i in range(_TABLES_IN_A_ROUND + 1)
        }
        tables = {count: table for count in sorted(spaced - {*trials}) if (table := table_of(count))}
        if tables:
            trials |= zip(tables, measure([*tables.values()]), strict=True)
        fails = min(
            (count for count in spaced if count not in trials or harm(trials[count]) > 1), default=fails
        )
        passes = max((count for count in spaced if count < fails), default=0)
    return table_of(passes) or base, trials[passes]
