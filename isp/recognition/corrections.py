"""The images that features are taken from. A feature is named `descriptor` or `descriptor@correction`."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from isp.awb.estimators import make_estimator
from isp.awb.lights import Lights
from isp.awb.local import REGIONAL_ESTIMATORS, LocalBalance
from isp.errors import IspError
from isp.kernels.gains import exposure_gains
from isp.precision import Precision
from isp.stages.colour import HEADROOM, Colour
from isp.stages.viewfinder import Viewfinder

USUAL = "gray-world"  # of a feature that names no correction
REGION = 40


def feature_names(features: str | Iterable[str]) -> list[str]:
    """Names in their plain spelling, from a list or from text. A comma before `key=` ends no name."""
    parts = re.split(r",(?!\s*\w+\s*=)", features) if isinstance(features, str) else features
    return ["".join(name.split()).lower().replace("grey", "gray").replace("_", "-") for name in parts]


def correction_of(feature: str) -> str:
    return feature.partition("@")[2] if "@" in feature else USUAL


class _GrayWorld:
    stage = "normalise"

    def __init__(self, colour: Colour) -> None:
        self.colour = colour

    def run(self, view: Viewfinder) -> int:
        return self.colour.normalise(view, view.grey_light)


class _Correction:
    """`none`, an estimator as `--awb` names it, or that after `local-`, which also takes `region=N`."""

    def __init__(self, name: str, precision: Precision) -> None:
        self.stage, self.colour, self.lights = f"normalise@{name}", Colour(precision), Lights(precision)
        family, _, text = name.removeprefix("local-").partition(":")
        # A model file names its corrections, so they must not reach the estimators that open files.
        if name != "none" and family not in REGIONAL_ESTIMATORS:
            raise IspError(
                f"no correction is called {name!r}. "
                f"Use none, or {', '.join(REGIONAL_ESTIMATORS)}, with or without local- before it."
            )
        settings, region, is_local = text.split(","), REGION, name.startswith("local-")
        if is_local and (sized := re.search(r"(?:^|,)(region=([0-9]{1,9}))(?:,|$)", text)):
            settings.remove(sized[1])
            region = int(sized[2])
        self.estimator = (
            None if name == "none" else make_estimator(f"{family}:{','.join(settings)}", precision)
        )
        self.local = LocalBalance(self.estimator, region, precision) if self.estimator and is_local else None

    def run(self, view: Viewfinder) -> int:
        colour, light = self.colour, self.lights.neutral.copy()
        view = replace(view, probe=None, saturations={})  # the initial light's estimator has the same stages
        if self.local:
            exposure_gains(light, view.means, HEADROOM, colour.one, colour.span, colour.exposure, colour.caps)
            saturations = self.local.measure(view)
            saturations += self.local.apply(view, colour.exposure[1], colour.balanced)
        else:
            if self.estimator and view.measurable:
                light = self.estimator.estimate(view)
            saturations = self.lights.settle(light) + colour.normalise(view, light)
        return saturations + sum(view.saturations.values())


class Corrections:
    """The corrections of some features. Each is made once a frame, and the usual one in `colour`."""

    def __init__(self, features: Iterable[str], precision: Precision, colour: Colour) -> None:
        names = [correction_of(feature) for feature in features]
        self.by_name: dict[str, _GrayWorld | _Correction] = {
            name: _GrayWorld(colour) if name == USUAL else _Correction(name, precision)
            for name in dict.fromkeys(names)
        }
        self.of_feature = [self.by_name[name] for name in names]

    def run(self, view: Viewfinder) -> list[np.ndarray]:
        """For each feature its image, normalised in brightness: (3, pixels) of `balanced`."""
        for correction in self.by_name.values():
            view.record(correction.stage, correction.colour.balanced, correction.run(view))
        return [correction.colour.balanced for correction in self.of_feature]
