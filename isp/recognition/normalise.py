"""The images that features are taken from. A feature is named `descriptor` or `descriptor@correction`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from isp.awb.estimators import ESTIMATORS
from isp.awb.lights import copy_light, light_format, normalise_light
from isp.awb.local import REGIONAL_ESTIMATORS, LocalBalance
from isp.context import Mode
from isp.errors import IspError
from isp.fixed.formats import SCALAR
from isp.fixed.kernels import Call, gated
from isp.io.spec import number, parse_settings, plain_name, split_spec, split_specs
from isp.stage import Phase, Setup, Stage
from isp.stages.balance import expose, exposing_for, exposure_gains

USUAL = "gray-world"  # of a feature that names no correction
REGION = 40


def feature_names(features: str | Iterable[str]) -> list[str]:
    """Return names in their plain spelling, from a list or from text."""
    return [
        plain_name("".join(name.split()))
        for name in (split_specs(features) if isinstance(features, str) else features)
    ]


def correction_of(feature: str) -> str:
    return feature.partition("@")[2] if "@" in feature else USUAL


class Normalise(Stage):
    """Gives the gray-world image at a brightness that the exposure does not change.

    Recognition sees its features' own corrections, whichever estimator gives the light.
    """

    name, phase, output_form = "normalise", Phase.RECOGNITION, "balanced"
    configured_by = ("image_size",)
    correction = USUAL

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [*normalisers((feature.descriptor for feature in setup.model.features), setup)]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.exposing = exposing_for(self.memory)

    def configure(self, mode: Mode) -> list[Call]:
        self.output = self.image = self.work.balanced(mode)
        return [self.balance(mode, self.work.grey_light)]

    def balance(self, mode: Mode, light: np.ndarray) -> Call:
        """Return the call that fills `image` under a normalised light."""
        planes, valid, _ = self.work.viewfinder(mode)
        return expose.on(
            planes.reshape(3, -1), valid.ravel(), light, self.work.means, self.exposing, self.image
        )


class Correction(Normalise):
    """`none`, an estimator as `--awb` names it, or that after `local-`, which also takes `region=N`."""

    def __init__(self, setup: Setup, correction: str) -> None:
        setup = replace(setup, memory=setup.memory.within(f"{Normalise.name}@{correction}"))
        super().__init__(setup)
        self.name = f"{Normalise.name}@{correction}"
        self.correction = correction
        family, settings = split_spec(correction.removeprefix("local-"))
        # A model file names its corrections, so they must not reach the estimators that open files.
        if correction != "none" and family not in REGIONAL_ESTIMATORS:
            raise IspError(
                f"no correction is called {correction!r}. "
                f"Use none, or {', '.join(REGIONAL_ESTIMATORS)}, with or without local- before it."
            )
        self.estimator = self.local = None
        if correction != "none":
            entry, is_local = ESTIMATORS[family], correction.startswith("local-")
            region = (
                {"region": number(-math.inf, whole=True, wanted="a whole number", default=REGION)}
                if is_local
                else {}
            )
            arguments = parse_settings(settings, {**entry.parameters, **region}, name=family)
            size = arguments.pop("region", None)
            self.estimator = entry.build(setup, **arguments)
            self.local = LocalBalance(self.estimator, size, setup) if is_local else None

    def configure(self, mode: Mode) -> list[Call]:
        memory, work, neutral = self.memory, self.work, self.precision.scalars([1, 1, 1])
        self.output = self.image = memory.buffer(
            "balanced", (3, math.prod(mode.image_size)), np.int16, "balanced"
        )
        if self.local:
            expose_green = exposure_gains.on(neutral, work.means, self.exposing)
            return [
                expose_green,
                *self.local.measure(mode),
                self.local.apply(mode, self.exposing.gains, self.image),
            ]
        light, estimate = memory.buffer("light", 3, np.int64, SCALAR), []
        if self.estimator:
            estimate = [call for stage in self.estimator.earlier for call in stage.calls_for(mode)]
            estimate += [copy_light.on(work.means, light), *self.estimator.estimate(mode, light)]
        return [
            copy_light.on(neutral, light),
            *gated(estimate, self.state, "is_measurable"),
            normalise_light.on(light, light_format(self.precision)),
            self.balance(mode, light),
        ]


def normalisers(features: Iterable[str], setup: Setup) -> list[Normalise]:
    """Return a stage for each correction that the features name."""
    corrections = dict.fromkeys(map(correction_of, features))
    return [Normalise(setup) if name == USUAL else Correction(setup, name) for name in corrections]
