"""The order of the stages."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from isp.awb.caveats import DROWNED, odd_light, why_unrefined
from isp.awb.estimators import MISLED_BY_NOISE, EstimatorSpec, make_estimator
from isp.awb.gray_world import Statistics
from isp.awb.lights import Lights, as_illuminant
from isp.awb.refine import Refiner
from isp.errors import IspError
from isp.fixed.backend import select
from isp.frame import Frame
from isp.io.files import PathLike
from isp.model import Model
from isp.precision import Precision
from isp.recognition.recogniser import Recogniser
from isp.result import CategoryResult, RawStatistics, Recognition, Result
from isp.settings import Settings, StageFunction
from isp.stages.colour import Colour
from isp.stages.contracts import check_recognition
from isp.stages.front_end import FrontEnd
from isp.stages.optional import stages_to_skip
from isp.stages.render import Renderer, develop
from isp.stages.viewfinder import Probe, Viewfinder


class Pipeline:
    """Raw frame to light, gains and preview. It keeps buffers but no state. Threads that share it take turns.

    `probe`, when set, is called as each stage ends with the stage's name and output. `staged` runs
    offset, demosaic and downscale one after another, so that a probe sees each. `skip` switches off
    any of "shading", "matrix" and "gamma".
    """

    def __init__(
        self,
        awb: EstimatorSpec = "gray-world",
        refine: bool = True,
        precision: Precision | PathLike = "fixed",
        backend: str = "auto",
        model: Model | PathLike | None = None,
        preview: bool = True,
        *,
        staged: bool = False,
        probe: Probe | None = None,
        skip: Iterable[str] | str = (),
        stages: Mapping[str, StageFunction | str] | None = None,
    ) -> None:
        if stages:
            raise IspError("this pipeline takes no stages of your own. Leave them out.")
        self.precision, self.model = Precision.load(precision), Model.load(model)
        self.backend = select(backend, self.precision)
        self.estimator = make_estimator(awb, self.precision)
        self.refine, self.preview, self.probe = refine and self.estimator.measures, preview, probe
        self._colour, self._lights = Colour(self.precision), Lights(self.precision)
        self.skip = stages_to_skip(skip)
        self._front_end = FrontEnd(self.precision, self.backend, staged, shading="shading" not in self.skip)
        self._statistics = Statistics(self.precision)
        self._recogniser = Recogniser(self.model, self.precision, self.backend, self._colour)
        self._refiner = Refiner(self.model, self.estimator.family, self.precision, self._colour)
        self._asked: dict[str, Any] = {"awb": awb, "backend": backend, "staged": staged}
        self._buffers = threading.RLock()

    @classmethod
    def of(cls, settings: Settings, probe: Probe | None = None) -> Self:
        """The pipeline for typed settings."""
        return cls(**vars(settings), probe=probe)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is built anew from the settings, since buffers and compiled code belong to one process."""
        held = {
            name: getattr(self, name) for name in ("refine", "precision", "model", "preview", "probe", "skip")
        }
        return partial(type(self), **self._asked, **held), ()

    def process(self, frame: Frame) -> Result:
        with self._buffers:
            view = self.front_end(frame)
            result = self.estimate(view, self.recognise(view))
            if self.preview:
                result.image = self.render(view, result.gains)
        return result

    def front_end(self, frame: Frame, statistics: RawStatistics | None = None) -> Viewfinder:
        """Offset, demosaic, downscale, lens shading, and the gray-world statistics.

        The clip level and the noise are measured on the frame, unless `statistics` gives them.
        """
        with self._buffers:
            view = self._front_end.run(frame, self.probe, statistics=statistics)
            self._statistics.measure(view)
        return view

    def recognise(self, view: Viewfinder) -> Recognition:
        """Descriptors, words and the SVM, on the gray-world image."""
        self._front_end.check(view)
        with self._buffers:
            return self._recogniser.run(view)

    def estimate(self, view: Viewfinder, recognition: Recognition | None = None) -> Result:
        """The initial light, its refinement by what was recognised, and the gains."""
        self._front_end.check(view)
        with self._buffers:
            return self._estimate(view, recognition)

    def _estimate(self, view: Viewfinder, recognition: Recognition | None) -> Result:
        lights, estimator = self._lights, self.estimator
        initial = (
            estimator.estimate(view) if view.measurable or not estimator.measures else lights.neutral.copy()
        )
        if estimator.family in MISLED_BY_NOISE:
            initial = lights.fade(initial, view.grey_light, view.trust)
        view.record("estimate", initial, lights.settle(initial))
        light, categories, unrefined = initial, {}, why_unrefined(view.sensor)
        if recognition is not None:
            check_recognition(recognition)
            categories = {
                n: CategoryResult(s, n in recognition.detected) for n, s in recognition.scores.items()
            }
            if self.refine and view.measurable and not unrefined:
                light = self._refiner.run(view, recognition, initial, categories)
        gains, saturations = lights.gains(light)
        view.record("gains", gains, saturations)
        illuminant = as_illuminant(light)
        odd = odd_light(view.sensor, illuminant) if view.measurable and estimator.measures else None
        fades = estimator.family in MISLED_BY_NOISE or (self.refine and not unrefined)
        drowned = DROWNED if fades and view.trust < 128 else None
        notes = [note for note in (self.backend.note, unrefined, odd, drowned) if note]
        return Result(
            illuminant,
            as_illuminant(initial),
            lights.gain_values(gains),
            categories,
            self.backend.name,
            view.saturations,
            view.warnings + notes,
        )

    def render(self, view: Viewfinder, gains: Sequence[float]) -> np.ndarray:
        """Gains, colour matrix and gamma: a uint8 sRGB image of the viewfinder's size."""
        self._front_end.check(view)
        with self._buffers:
            return self._renderer.run(view, self._lights.gain_codes(gains))

    def develop(self, frame: Frame, gains: Sequence[float], bits: int = 8) -> np.ndarray:
        """The full-size frame through the same stages, as sRGB of 8 or 16 bits."""
        with self._buffers:
            codes = self._lights.gain_codes(gains)
        return develop(frame, codes, bits, self.precision, self.skip)

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.precision, self._colour, skip=self.skip)
