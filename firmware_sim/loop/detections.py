"""Hysteresis on the two switches that a category passes: its score and its coverage."""

from dataclasses import replace

from firmware_sim.loop.target import Control
from isp.model import Model
from isp.result import Recognition, Result


class DeadBand:
    """Holds each named value until it has moved by more than a band.

    With hysteresis alone, noise carries a value that lies at a threshold across it sooner or later,
    and the gains would then move in a scene that has not changed.
    """

    def __init__(self) -> None:
        self._held: dict[str, float] = {}

    def steady(self, name: str, value: float, band: float) -> float:
        if name not in self._held or abs(value - self._held[name]) > band:
            self._held[name] = value
        return self._held[name]


class Detections:
    """Holds the latest recognition. With no history, both switches are the pipeline's own."""

    def __init__(self, model: Model, control: Control) -> None:
        self._control = control
        self._limits = {c.name: c.colour.min_coverage for c in model.categories if c.colour}
        self.forget()

    def forget(self) -> None:
        self.latest: Recognition | None = None
        self.scores: dict[str, float] = {}
        self._votes_to_switch: dict[str, int] = {}  # consecutive recognitions that disagree with the state
        self._score_band, self._coverage_band = DeadBand(), DeadBand()
        self.engaged = frozenset(self._limits)  # the categories whose segment may move the light

    def update(self, recognition: Recognition, after_cut: bool = False) -> None:
        """Take a new recognition. The first after a cut needs no confirming: the others saw another scene."""
        self.scores, margin = recognition.scores, self._control.score_margin
        steady = {name: self._score_band.steady(name, s, margin / 2) for name, s in self.scores.items()}
        detected = recognition.detected
        if self.latest:
            earlier, needed = self.latest.detected, 1 if after_cut else self._control.confirmations
            wanted = {name for name, score in steady.items() if score > (-margin if name in earlier else 0)}
            self._votes_to_switch = {
                name: self._votes_to_switch.get(name, 0) + 1 for name in wanted ^ earlier
            }
            switched = {name for name, count in self._votes_to_switch.items() if count >= needed}
            self._votes_to_switch = {
                name: count for name, count in self._votes_to_switch.items() if name not in switched
            }
            detected = earlier ^ switched
        # Scores are held at 0 or more, since a learned step was trained on those of detections.
        held = {name: max(self.scores[name], 0.0) for name in detected}
        self.latest = replace(recognition, scores=self.scores | held, detected=detected)

    def gate(self, result: Result) -> Recognition | None:
        """Update `engaged`. If `result` used a category that is not, return a recognition without it."""
        self.engaged = frozenset(
            name
            for name, found in result.categories.items()
            if name in self._limits and self._covers_enough(name, found.coverage)
        )
        early = {name for name, found in result.categories.items() if found.refined} - self.engaged
        return replace(self.latest, detected=self.latest.detected - early) if self.latest and early else None

    def _covers_enough(self, name: str, coverage: float) -> bool:
        limit = self._limits[name]
        margin = limit * self._control.coverage_margin
        steady = self._coverage_band.steady(name, coverage, margin / 2)
        return coverage > limit if name in self.engaged else steady > limit + margin
