"""Hysteresis on the two switches that a category passes: its score and its coverage."""

from dataclasses import replace

from firmware_sim.target import Control
from isp.model import Model
from isp.result import Recognition, Result


class Detections:
    """Holds the latest recognition. With no history, both switches are the pipeline's own."""

    def __init__(self, model: Model, control: Control) -> None:
        self._control = control
        self._limits = {c.name: c.colour.min_coverage for c in model.categories if c.colour}
        self.forget()

    def forget(self) -> None:
        self.latest: Recognition | None = None
        self.scores: dict[str, float] = {}
        self._dissent: dict[str, int] = {}  # recognitions in a row that spoke for a switch
        self.engaged = frozenset(self._limits)  # the categories whose segment may move the light

    def update(self, recognition: Recognition) -> None:
        self.scores, control = recognition.scores, self._control
        detected = recognition.detected
        if self.latest:
            earlier = self.latest.detected
            wanted = detected | {name for name in earlier if self.scores[name] > -control.score_margin}
            self._dissent = {name: self._dissent.get(name, 0) + 1 for name in wanted ^ earlier}
            switched = {name for name, count in self._dissent.items() if count >= control.confirmations}
            self._dissent = {name: count for name, count in self._dissent.items() if name not in switched}
            detected = earlier ^ switched
        # A learned step has seen no score below the threshold.
        held = {name: max(self.scores[name], 0.0) for name in detected}
        self.latest = replace(recognition, scores=self.scores | held, detected=detected)

    def gate(self, result: Result) -> Recognition | None:
        """Update `engaged`. If `result` used a category that is not, return a recognition without it."""
        entry = 1 + self._control.coverage_margin
        self.engaged = frozenset(
            name
            for name, found in result.categories.items()
            if name in self._limits
            and found.coverage > self._limits[name] * (1 if name in self.engaged else entry)
        )
        early = {name for name, found in result.categories.items() if found.refined} - self.engaged
        return replace(self.latest, detected=self.latest.detected - early) if self.latest and early else None
