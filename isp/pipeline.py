"""The pipeline: the stages of the list, built for some settings, and the calls that run them."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import numpy as np

from isp.awb.estimator import Estimator
from isp.awb.gray_world import GrayWorld
from isp.awb.lights import as_illuminant, gain_codes, gain_values, gains_for
from isp.awb.refine import Refine
from isp.context import LONG_SIDE, SHORT_SIDE, FrameContext, Mode, Viewfinder
from isp.errors import IspError
from isp.fixed.backend import select
from isp.fixed.memory import Memory
from isp.frame import Frame, is_plain, stored_type
from isp.io.files import PathLike
from isp.layout import Size
from isp.model import Model
from isp.precision import Precision
from isp.recognition.svm import Svm
from isp.result import CategoryResult, RawStatistics, Recognition, Result
from isp.settings import LightFunction, Settings, StageFunction, skip_names
from isp.stage import Chain, Phase, Probe, Setup, Stage, of_type
from isp.stage_list import STAGES
from isp.stages.demosaic import checked_method
from isp.stages.downscale import Downscale
from isp.stages.exposure import ChooseGain, checked_gain
from isp.stages.fused import fuse
from isp.stages.metering import Metering, meter_for, read_meter
from isp.stages.unpack import unpacked
from isp.stages.user import AFTER, UserStage, stage_name
from isp.stages.user_function import resolve

_SHAPES = (SHORT_SIDE, LONG_SIDE), (LONG_SIDE, SHORT_SIDE)
_BOOL = np.dtype(np.bool_)
_BAND_PIXELS = 1 << 16


class Pipeline:
    """Raw frame to light, gains and preview. It keeps buffers but no state. Threads that share it take turns.

    Parameters
    ----------
    probe
        Called as each stage ends, with the stage's name and output.
    staged
        Runs every stage on its own, with none fused, so that a probe sees each.
    skip
        The names of optional stages to switch off.
    stages
        Functions, or `file.py:function`, by the name of the stage that each replaces, or by `after-` and the
        name of the one that it follows.
    demosaic
        The method of full-size pictures: "malvar" or "bilinear". The viewfinder's is always bilinear.
    """

    def __init__(
        self,
        awb: str | LightFunction = "gray-world",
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
        demosaic: str = "malvar",
    ) -> None:
        self.precision, self.model, self.skip = Precision.load(precision), Model.load(model), _skipped(skip)
        self.backend = select(backend, self.precision.name if self.precision.floating else None)
        self.settings = Settings(
            awb,
            refine,
            self.precision,
            backend,
            self.model,
            preview,
            staged,
            self.skip,
            dict(stages or {}) if isinstance(stages, Mapping | None) else stages,
            checked_method(demosaic),
        )
        self.setup = Setup(self.precision, Memory(self.precision), self.backend, self.model, awb, self.skip)
        self.own_stages = _own_stages(self.settings.stages, self.skip)
        self._chains = self._build(self.setup, self.own_stages, staged, Phase)
        self.stages = [stage for chain in self._chains.values() for stage in chain.stages]
        self.estimator = of_type(Estimator, self.stages)[0]
        self.work, self._metering = self.setup.work, Chain(of_type(ChooseGain, self.stages))
        (self._svm,), (self._refine,) = of_type(Svm, self.stages), of_type(Refine, self.stages)
        measuring = [
            stage for stage in self.stages if stage.phase is not Phase.RENDER
        ] + self._metering.stages
        self._whole = Chain(measuring), Chain(self.stages)  # without the preview, and with it
        in_front = len(self._chains[Phase.FRONT_END].stages)
        self._after_front_end = [Chain(chain.stages[in_front:]) for chain in self._whole]
        self.is_timed = False  # whether `process` notes when each stage ends
        self._meter = meter_for(Memory(self.precision))
        self.refine, self.preview, self.probe = refine and self.estimator.measures, preview, probe
        self._lock = threading.RLock()

    @classmethod
    def of(cls, settings: Settings, probe: Probe | None = None) -> Self:
        """Return the pipeline for typed settings."""
        return cls(**vars(settings), probe=probe)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is built anew from the settings, since buffers and compiled code belong to one process."""
        return type(self).of, (replace(self.settings, refine=self.refine, preview=self.preview), self.probe)

    @property
    def chain(self) -> Chain:
        """The stages that `process` runs."""
        return self._whole[bool(self.preview)]

    def turn(self) -> AbstractContextManager[Any]:
        """Return what keeps other threads out, for a caller that runs the stages itself."""
        return self._lock

    def stage(self, name: str) -> Stage:
        """Return the stage whose tap has this name."""
        by_name = {stage.name: stage for stage in self.stages}
        if name not in by_name:
            raise IspError(f"this pipeline has no stage {name!r}. Use {', '.join(by_name)}.")
        return by_name[name]

    def unmeasured_stages(self, frame: Frame | None = None, picture: bool = False) -> list[str]:
        """Return a warning for each user's stage that cannot change a frame's light, or its `picture`."""
        warnings = []
        for stage in of_type(UserStage, self.stages):
            if stage.phase is Phase.RENDER and not picture:
                warnings.append(
                    f"{stage.label} changes only the picture, which these figures do not measure."
                )
            elif frame and (idle := stage.why_idle(frame)):
                warnings.append(idle)
        return warnings

    def process(self, frame: Frame, exposure_gain: float | None = None) -> Result:
        """Run every stage on a frame. In C, and with no probe or function of the user's, that is one call.

        The digital gain is metered unless it is given.
        """
        frame, chain = _readable(frame), self.chain
        mode = Mode.of(frame)
        with self._lock:
            if not chain.is_configured(mode):
                _configure_front_end(self._chains[Phase.FRONT_END], frame, mode)
                chain.configure(mode)
            self.work.begin(frame, mode, self.refine)
            if gain := checked_gain(exposure_gain):
                self.work.give_gain(gain)
            return self._execute(chain, frame.warnings)

    def finish(self, view: FrameContext) -> Result:
        """Return what `process` would for a view's frame, without running the front end again."""
        self._check(view)
        chain = self._after_front_end[bool(self.preview)]
        with self._lock:
            chain.configure(view.mode)
            self.work.load(view.changed(refines=self.refine, recognition=None, given_exposure_gain=None))
            self.work.state.recognises = view.grey.measurable
            result = self._execute(chain, view.warnings)
        result.saturations = view.saturations | result.saturations
        return result

    def _execute(self, chain: Chain, warnings: Iterable[str]) -> Result:
        chain.execute(self.probe, self.is_timed)
        verdict = self._svm.verdict(self.work.state.recognises)
        result = self.result(*verdict, chain.saturations(), [*warnings, *chain.warnings()])
        result.image = self.work.picture.copy() if self.preview else None
        return result

    def front_end(self, frame: Frame, statistics: RawStatistics | None = None) -> FrameContext:
        """Return the frame's *view*: its viewfinder and the gray-world statistics of that.

        The clip level and the noise are measured on the frame, unless `statistics` gives them.
        """
        view = new_view(frame, None)
        if statistics is not None:
            view.statistics = _checked(statistics, frame)
        with self._lock:
            self.run_front_end(self._chains[Phase.FRONT_END], view, self.probe)
        return view

    def recognise(self, view: FrameContext) -> Recognition:
        """Return what the descriptors, words and SVM find in a view."""
        self._check(view)
        view.recognition = None
        if view.grey.measurable:
            with self._lock:
                self._chains[Phase.RECOGNITION].run(view, self.probe)
        return view.recognition or Recognition(*self._svm.verdict(False))

    def estimate(self, view: FrameContext, recognition: Recognition | None = None) -> Result:
        """Return the initial light, its refinement by what was recognised, the gains and the digital gain."""
        self._check(view)
        if not isinstance(recognition, Recognition | None):
            raise IspError(
                f"{type(recognition).__name__} is not a recognition. Take one from Pipeline.recognise."
            )
        with self._lock:
            view.recognition, view.refines, view.notes, view.given_exposure_gain = (
                recognition,
                self.refine,
                [],
                None,
            )
            self._chains[Phase.WHITE_BALANCE].run(view, self.probe)
            if self._metering.stages:  # the workspace holds the view still
                self._metering.configure(view.mode)
                self._metering.execute()
            scores, detected = (
                (recognition.scores, recognition.detected) if recognition else ({}, frozenset())
            )
            return self.result(scores, detected, view.saturations, view.warnings + view.notes)

    def meter(self, view: FrameContext, gains: Sequence[float] | None = None) -> Metering:
        """Return what the meter reads in a view under white-balance `gains`, by default gray-world's."""
        self._check(view)
        gains = gains_for(as_illuminant(view.grey.light), self.precision) if gains is None else gains
        codes, baseline = (
            gain_codes(gains, self.precision),
            self.precision.scalar(view.frame.baseline_exposure),
        )
        with self._lock:
            return Metering(*read_meter(view.viewfinder.planes, view.valid, codes, baseline, self._meter))

    def render(
        self, view: FrameContext, gains: Sequence[float], exposure_gain: float | None = None
    ) -> np.ndarray:
        """Return a uint8 sRGB image of the viewfinder's size.

        The digital gain is metered unless it is given. `view.exposure_gain` then has the applied one.
        """
        self._check(view)
        with self._lock:
            view.gains, view.given_exposure_gain = (
                gain_codes(gains, self.precision),
                checked_gain(exposure_gain),
            )
            self._chains[Phase.RENDER].run(view, self.probe)
            return view.picture

    def resized(self, frame: Frame, size: Size, demosaic: str = "bilinear") -> FrameContext:
        """Return a frame through the front end's image stages at another size, without gray-world."""
        view = new_view(frame, size)
        view.mode = view.mode._replace(is_viewfinder=False, demosaic=demosaic)
        # A replaced downscale gives a viewfinder, so the built-in one makes other sizes.
        own = {name: function for name, function in self.own_stages.items() if name != Downscale.name}
        stages = self._build(self._fresh_setup(), own, False, [Phase.FRONT_END])[Phase.FRONT_END].stages
        self.run_front_end(Chain(stage for stage in stages if not isinstance(stage, GrayWorld)), view, None)
        return view

    def develop(
        self, frame: Frame, gains: Sequence[float], bits: int = 8, exposure_gain: float | None = None
    ) -> np.ndarray:
        """Return the full-size frame through the same stages, as sRGB of 8 or 16 bits.

        Unless the digital gain is given, it is metered on the viewfinder, and so is that of the preview.
        """
        codes, exposure_gain = gain_codes(gains, self.precision), checked_gain(exposure_gain)
        if bits not in (8, 16):
            raise IspError(f"{bits} bits a channel. Give 8 or 16.")
        check_frame(frame)
        if exposure_gain is None and self._metering.stages:
            small = new_view(frame, None).changed(gains=codes)
            with self._lock:
                self.run_front_end(self._chains[Phase.FRONT_END], small, None)
                self._metering.run(small)
                exposure_gain = small.exposure_gain
        view = self.resized(frame, frame.size, self.settings.demosaic)
        chain = self._build(self._fresh_setup(), self.own_stages, False, [Phase.RENDER])[Phase.RENDER]
        (width, height), (planes, valid, one) = frame.size, view.viewfinder
        # In bands, no more than two images of that size exist. A user's function gets the whole.
        rows = height if of_type(UserStage, chain.stages) else min(max(_BAND_PIXELS // width, 1), height)
        view.gains, view.mode = codes, view.mode._replace(image_size=(width, rows), picture_bits=bits)
        view.given_exposure_gain = exposure_gain
        image = np.empty((height, width, 3), f"uint{bits}")
        for y in [*range(0, height - rows, rows), height - rows]:
            view.viewfinder = Viewfinder(planes[:, y : y + rows], valid[y : y + rows], one)
            chain.run(view)
            image[y : y + rows] = view.picture
        return image

    def result(
        self,
        scores: dict[str, float],
        detected: frozenset[str],
        saturations: dict[str, int],
        warnings: list[str],
    ) -> Result:
        """Return what the workspace holds after white balance and metering."""
        work, backend = self.work, self.backend
        categories = {name: CategoryResult(score, name in detected) for name, score in scores.items()}
        self._refine.add_segments(categories)
        return Result(
            as_illuminant(work.light),
            as_illuminant(work.initial_light),
            gain_values(work.gains, self.precision),
            categories,
            backend.name,
            saturations,
            [backend.note, *warnings] if backend.note else warnings,
            exposure_gain=self._metering.stages[0].gain if self._metering.stages else 1.0,  # type: ignore[attr-defined]
            kelvin=work.state.kelvin or None,
            frame_size=work.mode.size,
        )

    def _fresh_setup(self) -> Setup:
        return replace(self.setup, memory=Memory(self.precision))

    @staticmethod
    def _build(
        setup: Setup, own: Mapping[str, tuple[Any, str]], staged: bool, phases: Iterable[Phase]
    ) -> dict[Phase, Chain]:
        """Build the list's stages of some phases, with the user's own among them."""
        by_phase: dict[Phase, list[Stage]] = {phase: [] for phase in phases}
        for entry in (entry for entry in STAGES if entry.phase in by_phase):
            stages, waiting = by_phase[entry.phase], []
            if entry.needs_raw_levels and stages[-1].name.startswith(AFTER):
                waiting.append(stages.pop())
            if entry.name not in own:
                stages += entry.build(setup, stages)
            else:
                stages.append(UserStage(setup, entry.name, *own[entry.name], entry))
            stages += waiting
            if (name := AFTER + entry.name) in own:
                stages.append(UserStage(setup, name, *own[name], entry))
        return {phase: Chain(stages if staged else fuse(stages, setup)) for phase, stages in by_phase.items()}

    @staticmethod
    def run_front_end(chain: Chain, view: FrameContext, probe: Probe | None) -> None:
        """Run a chain of the front end's stages on a new view, and fill that."""
        _configure_front_end(chain, view.frame, view.mode)
        chain.run(view, probe)
        work = chain.stages[0].work
        planes, valid, one = view.viewfinder = work.viewfinder(view.mode)
        if view.mode.is_viewfinder:  # any other image has a workspace of its own
            view.viewfinder = Viewfinder(planes.copy(), valid.copy(), one)
        view.statistics, view.noise = work.statistics, work.state.noise

    def _check(self, view: FrameContext) -> None:
        """Kernels check no bounds, so raise unless `view` could have come from this pipeline's front end."""
        planes, valid, one = view.viewfinder if isinstance(view, FrameContext) else Viewfinder(*[None] * 3)
        if not (
            is_plain(planes, self.precision.dtype(np.int16))
            and is_plain(valid, _BOOL)
            and valid.shape in _SHAPES
            and planes.shape[1:] == valid.shape == view.mode.image_shape
            and len(planes) == 3
            and one == self.precision.one("viewfinder")
        ):
            raise IspError("this is no viewfinder of the pipeline's precision. Take one from its front_end.")


def _configure_front_end(chain: Chain, frame: Frame, mode: Mode) -> None:
    try:
        chain.configure(mode)
    except IspError as error:
        raise IspError(f"{frame.name}: {error}") from None


def _readable(frame: Frame) -> Frame:
    """Return a frame in a layout that the front end reads."""
    check_frame(frame)
    return unpacked(frame) if frame.layout.is_unpacked_first else frame


def new_view(frame: Frame, size: Size | None) -> FrameContext:
    """Return the view of a frame on which no stage has run. With no `size`, it is for a viewfinder."""
    frame = _readable(frame)
    return FrameContext(frame, Mode.of(frame, size), list(frame.warnings))


def check_frame(frame: Frame) -> None:
    """`from_array` makes only sound frames, but their arrays can be reshaped or replaced afterwards."""
    if not isinstance(frame, Frame):
        raise IspError(f"{type(frame).__name__} is not a Frame. Use isp.read or isp.Frame.from_array.")
    pixels, (width, height), layout = frame.pixels, frame.size, frame.layout
    if not is_plain(pixels, stored_type(layout)) or min(width, height) < 2:
        fits = False
    elif layout.packing == "rgb":
        fits = pixels.shape == (height, width, 3)
    else:
        fits = (
            pixels.ndim == 2 and len(pixels) == height and pixels.nbytes >= height * layout.row_bytes(width)
        )
    if not fits:
        raise IspError(
            f"{frame.name}: the pixels no longer fit {width}x{height} {layout.name}. "
            "Make a new frame with isp.Frame.from_array."
        )


def _checked(statistics: RawStatistics, frame: Frame) -> RawStatistics:
    if not (
        isinstance(statistics, RawStatistics)
        and isinstance(statistics.clip_level, int)
        and max(frame.black) < statistics.clip_level < 1 << 20
        and isinstance(statistics.brightest, int)
        and 0 <= statistics.brightest < 1 << 20
        and 0 <= statistics.noise < 1 << 20
    ):
        raise IspError(
            f"{frame.name}: {statistics!r} does not fit this frame. Give view.statistics of a frame like it."
        )
    return statistics


def _skipped(names: Iterable[str] | str) -> frozenset[str]:
    """Return the stages to skip, and refuse any that is not optional."""
    skipped = skip_names(names)
    optional = [stage.name for stage in STAGES if stage.optional]
    if unknown := sorted(skipped.difference(optional)):
        raise IspError(f"no optional stage is called {unknown[0]!r}. Skip {', '.join(optional)}.")
    return skipped


def _own_stages(
    stages: Mapping[str, StageFunction | str], skip: frozenset[str]
) -> dict[str, tuple[Any, str]]:
    """Return each of the user's functions, loaded, and what messages call it."""
    if not isinstance(stages, Mapping):
        raise IspError(
            f'stages is a {type(stages).__name__}. Give a dictionary, such as {{"demosaic": mine}}.'
        )
    places, own = [stage.name for stage in STAGES if stage.writes], {}
    for given, function in stages.items():
        name = stage_name(given)
        if name.removeprefix(AFTER) not in places:
            raise IspError(
                f"no stage of your own can be {given!r}. "
                f"Use {', '.join(places)}, with or without {AFTER} before it."
            )
        if name in skip or name in own:
            raise IspError(f"the stage {name} is given twice, or both replaced and skipped. Keep one.")
        if not (loaded := resolve(function)):
            raise IspError(f"{name}: {function!r} is no function. Give one, or file.py:function.")
        own[name] = loaded
    return own
