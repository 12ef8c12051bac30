"""The white-point record: the few numbers that a module stores, by which a golden calibration is scaled."""

import reprlib
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from isp.errors import IspError, blame
from isp.io.schema import between, check
from isp.io.spelling import plain_keys
from isp.shading import KELVIN_RANGE, Shading, averaged, centre_gains, resampled

KEY = "white_point_record"
GRID = 7, 9  # rows and columns, odd so that one cell is the centre
MAX_RATIO = 4  # of a module's R/G or B/G to the golden unit's

_BYTES_A_NUMBER = 2
_OWN_GRID = 24, 32  # of a module whose golden unit has no table
_Pair = Annotated[
    list[Annotated[float, between(0.001, 1000)]],
    Meta(min_length=2, max_length=2, description="R/G and B/G, from 0.001 to 1000"),
]


@dataclass(frozen=True)
class WhitePointRecord:
    """One module under one light. Make one with `of`.

    Attributes
    ----------
    white, golden_white
        R/G and B/G of grey in the middle of the frame, before any shading table.
    kelvin
        The light's colour temperature, which picks the golden table that `shading` is compared with.
    shading
        The module's own gains on a small grid.
    """

    white: tuple[float, float]
    golden_white: tuple[float, float]
    kelvin: float
    shading: Shading | None

    @staticmethod
    def of(document: object) -> "WhitePointRecord":
        """Read the object of a sensor file."""
        needed = {"white", "golden_white", "kelvin"}
        entries = plain_keys(document) if isinstance(document, dict) else {}
        if not needed <= entries.keys() <= needed | {"shading"}:
            raise IspError(
                f"{KEY} is {reprlib.repr(document)}. "
                "Give an object with white, golden_white and kelvin, and any shading."
            )
        with blame(KEY):
            (r, b), (golden_r, golden_b) = (
                check(key, entries[key], _Pair, verb="is") for key in ("white", "golden_white")
            )
            kelvin = check("kelvin", entries["kelvin"], Annotated[float, between(*KELVIN_RANGE)], verb="is")
            gains = entries.get("shading")
            shading = None if gains is None else Shading.of(gains, [kelvin])
            if max(r / golden_r, golden_r / r, b / golden_b, golden_b / b) > MAX_RATIO:
                raise IspError(
                    f"white is over {MAX_RATIO} times off golden_white. Measure both under the same light."
                )
        return WhitePointRecord((r, b), (golden_r, golden_b), kelvin, shading)

    @property
    def ratios(self) -> tuple[float, float, float]:
        """What any light's (r, 1, b) on the golden unit is multiplied by."""
        return self.white[0] / self.golden_white[0], 1.0, self.white[1] / self.golden_white[1]

    @property
    def stored_bytes(self) -> int:
        """What the module's own numbers take at 16 bits each."""
        return _BYTES_A_NUMBER * (len(self.white) + (self.shading.gains.size if self.shading else 0))

    def scaled_light(self, light: tuple[float, float, float]) -> tuple[float, float, float]:
        """Return the module's (r, 1, b) for the golden unit's."""
        return light[0] * self.ratios[0], light[1], light[2] * self.ratios[2]

    def scaled_shading(self, golden: Shading | None) -> Shading | None:
        """Return the golden tables, each times the ratio of the module's small table to the golden one."""
        if not self.shading:
            return golden
        golden = golden or Shading.of(np.ones((3, *_OWN_GRID)))
        ratio = self.shading.gains[0] / averaged(golden.at(self.kelvin), self.shading.grid)
        # Tables differ in what they do at the centre, and the whites already tell that.
        ratio = resampled(ratio / centre_gains(ratio), golden.grid)
        with blame(KEY):
            return Shading.of(np.rint(golden.gains * ratio * 1e5) / 1e5, golden.temperatures)

    def as_dict(self) -> dict[str, Any]:
        """The object of a sensor file."""
        whites = {"white": list(self.white), "golden_white": list(self.golden_white), "kelvin": self.kelvin}
        return whites | ({"shading": self.shading.gains[0].tolist()} if self.shading else {})
