"""The images that features are taken from. A feature is named `descriptor` or `descriptor@correction`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from isp.awb.estimators import ESTIMATORS
from isp.awb.lights import light_formats, normalise_light
from isp.awb.local import REGIONAL_ESTIMATORS, LocalBalance
from isp.context import FrameContext, Mode
from isp.errors import IspError
from isp.io.spec import number, parse_settings, plain_name, split_spec, split_specs
from isp.stage import Chain, Output, Phase, Setup, Stage
from isp.stages.balance import HEADROOM, balanced_buffer, expose, exposure_formats, exposure_gains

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
        self.exposure = exposure_formats(self.precision)

    def configure(self, mode: Mode) -> None:
        self.image = balanced_buffer(math.prod(mode.image_size), self.memory)

    def run(self, context: FrameContext) -> Output:
        return self.image, self.balance(context, context.grey.light)

    def balance(self, context: FrameContext, light: np.ndarray) -> int:
        """Fill `image` under a normalised light; return the saturations."""
        planes, valid, _ = context.viewfinder
        return expose(
            planes.reshape(3, -1), valid.ravel(), light, context.grey.means, self.exposure, self.image
        )


class Correction(Normalise):
    """`none`, an estimator as `--awb` names it, or that after `local-`, which also takes `region=N`."""

    def __init__(self, setup: Setup, correction: str) -> None:
        setup = replace(setup, memory=setup.memory.within(f"{Normalise.name}@{correction}"))
        super().__init__(setup)
        self.name = f"{Normalise.name}@{correction}"
        self.correction = correction
        self.formats = light_formats(self.precision)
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
        self.earlier = Chain(self.estimator.earlier if self.estimator else ())

    def run(self, context: FrameContext) -> Output:
        light = self.precision.scalars([1, 1, 1])
        if self.local:
            one, span, gains, caps, *_ = self.exposure
            exposure_gains(light, context.grey.means, HEADROOM, one, span, gains, caps)
            return self.image, self.local.measure(context) + self.local.apply(
                context.viewfinder, gains[1], self.image
            )
        aside = context.changed(saturations={})  # the initial light's estimator has stages of the same names
        if self.estimator and context.grey.measurable:
            self.earlier.run(aside)
            light = self.estimator.estimate(context)
        return self.image, normalise_light(light, self.formats) + self.balance(context, light) + sum(
            aside.saturations.values()
        )


def normalisers(features: Iterable[str], setup: Setup) -> list[Normalise]:
    """Return a stage for each correction that the features name."""
    corrections = dict.fromkeys(map(correction_of, features))
    return [Normalise(setup) if name == USUAL else Correction(setup, name) for name in corrections]
