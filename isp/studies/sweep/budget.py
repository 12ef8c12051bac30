"""From a sweep of single signals to one narrow table that meets a budget as a whole."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from isp.errors import IspError
from isp.precision import Precision
from isp.studies.sweep.trials import Trial

# Room for new frames: a model's training frames lie further from its thresholds, and flip less often.
_SHARE_OF_BUDGET, _SPARE_DB = 0.5, 1
_NEGLIGIBLE = 0.04  # of the allowance
# Frames far from the classifier's thresholds never flip, and would let recognition go down to 2 bits.
# On outdoor frames, flips cost about 0.4° for each unit of error in the scores.
_LEAST_DEGREES_PER_SCORE = 0.3
_ROUNDS, _TABLES_IN_A_ROUND = 2, 4


@dataclass(frozen=True, eq=False)
class Width:
    """A table in which only `signal` may differ from the start."""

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
        degrees, decibels = (
            np.format_float_positional(aim, trim="-") for aim in (self.budget, self.min_psnr)
        )
        return [
            f"the table gives {checked.mean_error:.3f}° and {checked.psnr:.1f} dB on the {self.check_split} "
            f"frames, against a budget of {degrees}° and {decibels} dB, so it is not written. "
            "Give a wider budget, or more --frames."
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
    ladders: Mapping[str, Sequence[Width]],
    budget: float,
    min_psnr: float,
    acceptable: Callable[[Precision], bool],
    measure: Callable[[list[Precision]], list[Trial]],
) -> tuple[Precision, Trial]:
    """Change widths from the most harmless on, and search for the longest run that passes as a whole.

    `ladders` has each signal's widths, the widest first. Changes of negligible harm are always made, so a
    signal stays wider than in `base` only where that lowers the error.
    """
    allowed = _SHARE_OF_BUDGET * budget
    ranked = _by_harm(ladders, allowed, min_psnr)
    own_score_error = max((ladder[0].trial.score_error for ladder in ladders.values()), default=0)

    def table_of(count: int) -> Precision | None:
        widths = [*(ladder[0] for ladder in ladders.values()), *(width for _, width in ranked[:count])]
        try:
            table = replace(
                base, formats={**base.formats, **{w.signal: w.table.formats[w.signal] for w in widths}}
            )
        except IspError:  # together they could overflow an accumulator
            return None
        return table if acceptable(table) else None

    def passes(trial: Trial) -> bool:
        foreseen = _LEAST_DEGREES_PER_SCORE * (trial.score_error - own_score_error)
        return max(trial.mean_error, foreseen) <= allowed and trial.psnr >= min_psnr + _SPARE_DB

    free = sum(harm <= _NEGLIGIBLE for harm, _ in ranked)
    first = next((count for count in range(free, len(ranked) + 1) if table_of(count)), None)
    if first is None:
        return base, measure([base])[0]
    # Each round reads the frames once for several tables, and keeps the last before the first that fails.
    good, bad, trials = first, len(ranked) + 1, dict[int, Trial]()
    for _ in range(_ROUNDS):
        spaced = {good + (bad - good) * i // _TABLES_IN_A_ROUND for i in range(_TABLES_IN_A_ROUND)}
        if tables := {count: table for count in sorted(spaced - {*trials}) if (table := table_of(count))}:
            trials |= zip(tables, measure([*tables.values()]), strict=True)
        bad = min(
            (count for count in spaced if count not in trials or not passes(trials[count])), default=bad
        )
        good = max((count for count in spaced if count < bad), default=first)
    return table_of(good) or base, trials[good]


def narrowest_alone(ladders: Mapping[str, Sequence[Width]], budget: float, min_psnr: float) -> list[Width]:
    """Return each signal's narrowest width that the search would consider if no other changed."""
    steps = [width for _, width in _by_harm(ladders, _SHARE_OF_BUDGET * budget, min_psnr)]
    return [next(w for w in ladder[::-1] if w in steps or w is ladder[0]) for ladder in ladders.values()]


def _by_harm(
    ladders: Mapping[str, Sequence[Width]], allowed: float, min_psnr: float
) -> list[tuple[float, Width]]:
    """Each step down a ladder, with the share of the allowance that it uses beyond that ladder's top.

    A few flips make or spare much of a small sample's mean by luck. Their rate follows the error of the
    scores, which is steady, so that stands in for them.
    """
    trials = [width.trial for ladder in ladders.values() for width in ladder]
    seen = sum(t.flip_error for t in trials) / (sum(t.score_error for t in trials) or 1)
    degrees_per_score = max(seen, _LEAST_DEGREES_PER_SCORE)

    def shares(trial: Trial) -> np.ndarray:
        error = trial.mean_error - trial.flip_error + degrees_per_score * trial.score_error
        return np.array([error / allowed, 10 ** ((min_psnr + _SPARE_DB - trial.psnr) / 10)])

    ranked = []
    for top, *rest in ladders.values():
        harm = 0.0
        for width in rest:
            light, preview = shares(width.trial) - shares(top.trial)
            # A preview that differs because a detection does is counted with the light already.
            harm = max(harm, light, preview if width.trial.flips == top.trial.flips else 0)
            if harm <= 1:
                ranked.append((harm, width))
    return sorted(ranked, key=lambda pair: pair[0])
