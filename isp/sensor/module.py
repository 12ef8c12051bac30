"""One module's sensor, from a golden unit's calibration and what was measured of the module."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.sensor import white_point
from isp.sensor.description import FORMAT_VERSION, Sensor, Triple, as_light
from isp.sensor.white_point import GRID, WhitePointRecord
from isp.shading import Shading, averaged, centre_gains

D65, _D65_KELVIN = "D65", 6504


def module_sensor(
    golden: Sensor,
    white: ArrayLike,
    shading: Shading | None = None,
    *,
    light: str = D65,
    kelvin: float = _D65_KELVIN,
    golden_white: ArrayLike | None = None,
) -> Sensor:
    """Scale a golden sensor to one module, as a driver does. The golden unit's defects are left out.

    Parameters
    ----------
    white
        The module's R, G and B of grey in the middle of the frame, at any scale.
    shading
        The module's own table, of any size. Only 9×7 cells of it are kept, as in a module's memory.
    light, kelvin
        The name and the colour temperature of the light of both measurements.
    golden_white
        The golden unit's `white`. By default it is what `golden` knows of that light.

    Examples
    --------
    >>> module_sensor(Sensor(d65_white=(0.5, 1, 0.75)), (110, 200, 150)).d65_white
    (0.55, 1.0, 0.75)
    """
    record = module_record(golden, white, shading, light=light, kelvin=kelvin, golden_white=golden_white)
    return replace(golden, defects=None).scaled_by(record)


def module_record(
    golden: Sensor,
    white: ArrayLike,
    shading: Shading | None = None,
    *,
    light: str = D65,
    kelvin: float = _D65_KELVIN,
    golden_white: ArrayLike | None = None,
) -> WhitePointRecord:
    """Return the record that `module_sensor` applies."""
    if golden_white is None:
        golden_white = white_before_shading(golden, light, kelvin)
    whites = {"white": white, "golden_white": golden_white}
    document: dict[str, Any] = {
        key: [round(ratio, 6) for ratio in as_light(value, key)[::2]] for key, value in whites.items()
    }
    small = shading and averaged(shading.at(kelvin), GRID).round(4)
    return WhitePointRecord.of(document | {"kelvin": float(kelvin), "shading": small})


def module_document(golden: Sensor, record: WhitePointRecord) -> dict[str, Any]:
    """Return the JSON of a module's sensor file: the golden keys as they are, and the record."""
    return golden.as_dict() | {"version": FORMAT_VERSION, white_point.KEY: record.as_dict()}


def known_whites(sensor: Sensor) -> dict[str, Triple]:
    """Return a sensor's (r, 1, b) under each light that it states by name."""
    return ({D65: sensor.d65_white} if sensor.d65_white else {}) | sensor.whites_by_light()


def white_before_shading(golden: Sensor, light: str, kelvin: float) -> np.ndarray:
    """Return R, G and B of grey in the middle of the frame, by the light's name or else by the curve."""
    known = known_whites(golden)
    white = known.get(light) or (golden.tuning and golden.tuning.grey(kelvin))
    if not white:
        other = f", or shoot the module under {' or '.join(known)}" if known else ""
        raise IspError(
            f"the golden sensor {golden.name} has no white for {light}. Calibrate it under that too{other}."
        )
    # A sensor's whites are those after its table, which in a Pi's tuning tints even the centre.
    return np.divide(white, centre_gains(golden.shading.at(kelvin)).ravel() if golden.shading else 1)
