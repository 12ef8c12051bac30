"""Pass limits for a production line: their file, how a study sets them, and holding one unit against them."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from isp.calibration.colorimetry import GREYS, chart_light
from isp.calibration.lamps import BOOTH
from isp.errors import IspError, blame
from isp.io.documents import read_toml
from isp.io.files import PathLike, write_bytes
from isp.io.schema import between, check, check_array, check_table
from isp.io.spelling import listed, printable
from isp.sensor.module import known_whites, white_before_shading
from isp.studies.calibration import Calibration
from isp.studies.calibration.files import MAX_SHOTS
from isp.studies.calibration.module import ModuleCalibration
from isp.studies.variation.measurements import Shot, UnitMeasurements, measure
from isp.studies.variation.traits import OUTLIER_SCORE, TRAITS, Deviation, Spread, deviation, spreads

FORMAT_VERSION = 1
_WIDTHS = np.arange(OUTLIER_SCORE, 0.4, -0.25)  # in robust deviations from the median
_LARGEST = 1e9
_NAMES = {trait.key: name for name, trait in TRAITS.items()}
_Text = Annotated[str, Meta(description="text")]
_GOLDEN_KEYS = "black_level", "white_level", "corner_loss", "noise", "dark_noise", "charts"
_DARK = "a dark frame at the golden unit's bit depth"
_NEEDS = {
    "black level": _DARK,
    "shading": "a flat frame",
    "dark noise": _DARK,
    "defects": _DARK,
}


class Check(NamedTuple):
    """One trait of one unit against its limits."""

    trait: str
    value: float
    lowest: float
    highest: float

    @property
    def passed(self) -> bool:
        return self.lowest <= self.value <= self.highest

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"passed": self.passed}

    def __str__(self) -> str:
        return "{} is {}, and its pass limits are {} to {}.".format(self.trait, *self.shown())

    def shown(self) -> list[str]:
        """Return the value and the limits with up to four decimals, as the file has them."""
        return [f"{round(number, 4):z.14g}" for number in (self.value, self.lowest, self.highest)]


@dataclass(frozen=True, eq=False)
class PassLimits:
    """The range that each trait of a unit must keep to, and the golden unit that it is measured against."""

    ranges: Mapping[str, tuple[float, float]]  # by the names of `TRAITS`
    golden: UnitMeasurements
    remark: str = ""  # heads the file

    @staticmethod
    def reaching(
        min_yield: float, deviations: list[Deviation], is_good: np.ndarray, golden: UnitMeasurements
    ) -> "PassLimits | None":
        """Return wide limits, of whose units the share `min_yield` is good; None if there are none.

        They start where outliers do. Then, step by step, the trait is narrowed that costs the fewest good
        units for each bad one that it stops.
        """
        candidates = {name: _ranges(name, spread) for name, spread in spreads(deviations).items()}
        inside = {
            name: [(lowest <= values) & (values <= highest) for lowest, highest in ranges]
            for name, ranges in candidates.items()
            for values in [np.array([_stated(name, each) for each in deviations])]
        }
        chosen = dict.fromkeys(candidates, 0)
        passes = np.all([each[0] for each in inside.values()], axis=0)
        while not passes.any() or is_good[passes].mean() < min_yield:
            steps = [
                (((passes & ~kept & is_good).sum() + 1) / stopped, step, name)
                for name in candidates
                for step, kept in enumerate(inside[name])
                if (stopped := (passes & ~kept & ~is_good).sum()) and (passes & kept & is_good).any()
            ]
            if not steps:
                return None
            _, step, name = min(steps)
            chosen[name] = step
            passes &= inside[name][step]
        return PassLimits({name: candidates[name][step] for name, step in chosen.items()}, golden)

    def compare(self, deviates: Deviation) -> list[Check]:
        """Return a check for each limit. The value of a trait that was not measured is NaN, which fails."""
        return [Check(name, _stated(name, deviates), *limits) for name, limits in self.ranges.items()]

    def hold(self, calibration: Calibration | ModuleCalibration) -> list[Check]:
        """Return a calibrated unit's checks. Raises if it lacks a shot that the limits need."""
        unit = measure(calibration)
        if isinstance(calibration, ModuleCalibration) and not unit.charts:
            # Of all that a chart shows, a flat frame has only the white point.
            unseen = deviation(replace(unit, charts=self.golden.charts, same_exposure=False), self.golden)
            deviates = replace(unseen, white=self._white_offset(calibration), crosstalk=math.nan)
        else:
            deviates = deviation(replace(unit, charts=self._paired(unit.charts)), self.golden)
        checks = self.compare(deviates)
        if missing := [each.trait for each in checks if math.isnan(each.value)]:
            shots = dict.fromkeys(_NEEDS.get(trait, "a chart") for trait in missing)
            raise IspError(
                f"the shots do not show {listed(missing, 'or')}. Add {listed([*shots])}, "
                f"or remove {listed([TRAITS[trait].key for trait in missing])} from [limits]."
            )
        return checks

    def _white_offset(self, module: ModuleCalibration) -> np.ndarray:
        """Return the logarithms of a module's R/G and B/G over the golden unit's, on the latter's charts.

        Its record alone would not do: that is relative to the golden file, which may be another unit's.
        """
        offsets = []
        for (_, light), chart in self.golden.charts.items():
            if light in known_whites(module.sensor):
                white = white_before_shading(module.sensor, light, BOOTH.get(light, module.lamp).kelvin)
                offsets.append(np.log(white[::2] / white[1] / chart_light(chart)[::2]))
        return np.mean(offsets, axis=0) if offsets else np.full(2, np.nan)

    def _paired(self, charts: Mapping[Shot, np.ndarray]) -> dict[Shot, np.ndarray]:
        """Return the unit's chart for each of the golden unit's: by name, by light, or else by order."""
        wanted = [*self.golden.charts]
        by_name = {shot.scene: shot for shot in charts}
        by_light = {shot.light: shot for shot in charts if shot.light}
        pairs = [by_name.get(shot.scene) or by_light.get(shot.light) for shot in wanted]
        if not any(pairs) and len(charts) == len(wanted):
            pairs = [*charts]
        paired = {}
        for shot, own in zip(wanted, pairs, strict=True):
            if not own or (own.light and shot.light and own.light != shot.light):
                name = f"under {shot.light}" if shot.light else f"called {shot.scene}"
                raise IspError(f"the limits need a shot of the chart {name}. Add it, or name its --light.")
            paired[shot] = charts[own]
        return paired

    def save(self, path: PathLike) -> None:
        golden = self.golden
        lines = ["# Pass limits, for isp calibrate --limits.", f"# {printable(self.remark)}".strip()]
        lines += [f"version = {FORMAT_VERSION}", "", "[limits]  # the lowest and the highest that pass"]
        for name, limits in self.ranges.items():
            lines += [f"{TRAITS[name].key} = {[*limits]}  # {TRAITS[name].meaning}"]
        values = golden.black, golden.white, golden.corner_loss, golden.noise, golden.dark_noise
        lines += ["", "[golden]"]
        for key, value in zip(_GOLDEN_KEYS, values, strict=False):
            lines += [] if value is None else [f"{key} = {np.round(value, 6).tolist()}"]
        for shot, chart in golden.charts.items():
            name, light = (json.dumps(printable(text), ensure_ascii=False) for text in shot)
            lines += ["", "[[golden.charts]]", f"name = {name}", f"light = {light}"]
            lines += [f"patches = {np.nan_to_num(chart, nan=1).round(6).tolist()}"]
        write_bytes(path, "\n".join([*lines, ""]).encode())

    @staticmethod
    def load(path: PathLike) -> "PassLimits":
        advice = "Give one that isp vary --limits wrote."
        keys = read_toml(path, "a file of pass limits", FORMAT_VERSION, advice, table="limits")
        with blame(path):
            check_table("the file", keys, ("limits", "golden"))
            ranges = {}
            for key, value in check_table("[limits]", keys["limits"], _NAMES).items():
                lowest, highest = check_array(f"limits.{key}", value, (2,), -_LARGEST, _LARGEST).tolist()
                if lowest > highest:
                    raise IspError(f"limits.{key} = {value}, which no unit passes. Give the lowest first.")
                ranges[_NAMES[key]] = lowest, highest
            golden = _golden(check_table("[golden]", keys.get("golden", {}), _GOLDEN_KEYS))
            known = deviation(golden, golden).traits()
            if lacking := [TRAITS[name].key for name in ranges if known[name] is None]:
                raise IspError(f"[golden] has nothing to compare {lacking[0]} with. Remove it from [limits].")
        return PassLimits(ranges, golden)


def _ranges(name: str, spread: Spread) -> list[tuple[float, float]]:
    """Return a trait's limits at each of `_WIDTHS`, as the file states them."""
    trait = TRAITS[name]
    highest = trait.stated(spread.median + _WIDTHS * spread.deviation).round(4)
    lowest = trait.stated(spread.median - _WIDTHS * spread.deviation).round(4) * (not trait.only_high)
    kind = int if trait.form == "count" else float
    return [*zip(map(kind, lowest), map(kind, highest), strict=True)]


def _stated(name: str, deviates: Deviation) -> float:
    trait, value = TRAITS[name], deviates.traits()[name]
    return math.nan if value is None else float(trait.stated(trait.evened(value)))


def _golden(table: dict[str, Any]) -> UnitMeasurements:
    def numbers(key: str, count: int, lowest: float, highest: float) -> Any:
        if key not in table:
            return None
        if count == 1:
            return check(f"golden.{key}", table[key], Annotated[float, between(lowest, highest)])
        return check_array(f"golden.{key}", table[key], (count,), lowest, highest)

    wanted = Meta(
        min_length=1, max_length=MAX_SHOTS, description=f"1 to {MAX_SHOTS} tables [[golden.charts]]"
    )
    charts = {}
    for entry in check("golden.charts", table.get("charts"), Annotated[list, wanted]):
        entry = check_table("[[golden.charts]]", entry, ("name", "light", "patches"))
        shot = Shot(*(check(f"a chart's {key}", entry.get(key, ""), _Text) for key in ("name", "light")))
        patches = check_array("a chart's patches", entry.get("patches"), (24, 3), -1, 16)
        charts[shot] = np.where((patches == 1).all(axis=1, keepdims=True), np.nan, patches)  # clipped
        if not (charts[shot][GREYS].sum(axis=0) > 1e-4).all():
            raise IspError(
                "a chart's greys are black or clipped. Write the file again with isp vary --limits."
            )
    black, white = numbers("black_level", 4, 0, 65535), numbers("white_level", 4, 1, 65535)
    return UnitMeasurements(
        charts,
        None if black is None else tuple(black.tolist()),
        None if white is None else tuple(white.tolist()),
        same_exposure=True,
        corner_loss=numbers("corner_loss", 3, -16, 16),
        noise=numbers("noise", 1, 1e-6, 10),
        dark_noise=numbers("dark_noise", 1, 0, 65535),
        defects=0,
    )
