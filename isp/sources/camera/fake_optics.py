"""The fake camera's pixels: its lens and tuning, and the bytes of its two streams."""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

import numpy as np

from isp.fixed.curves import interpolate
from isp.fixed.memory import round_up
from isp.layout import Layout, Size
from isp.sensor.description import Sensor, Triple

BLACK_16BIT = 4096
CORNER_LOSS = (0.38, 0.3, 0.32)  # green loses least: a Pi scales its colour tables to a least gain of 1
# Round figures of the kind that a phone's sensor has.
CCM = ((1.65, -0.55, -0.1), (-0.25, 1.5, -0.25), (0.0, -0.6, 1.6))
GREYS = ((2500, 0.95, 0.35), (3000, 0.83, 0.42), (4000, 0.68, 0.52), (6500, 0.5, 0.68), (9000, 0.44, 0.78))

DISPLAY_GAMMA = 2.2


def light_of(kelvin: float) -> Triple:
    """The true light (r, 1, b) of a colour temperature."""
    greys = np.array(GREYS)
    r, b = interpolate(greys[:, 0], greys[:, 1:], kelvin, extrapolate=True).tolist()
    return r, 1.0, b


@lru_cache(maxsize=4)
def shading_gains(rows: int, columns: int, share: float = 1.0) -> np.ndarray:
    """(3, rows, columns) that undo the lens, at cell centres in the central `share` of the 4:3 sensor."""
    y, x = ((2 * np.arange(count) + 1) / count - 1 for count in (rows, columns))
    radius_squared = (9 * y[:, None] ** 2 + 16 * x**2) / 25 * share**2
    return 1 / (1 - np.array(CORNER_LOSS)[:, None, None] * radius_squared)


@cache
def fake_sensor(board: str) -> Sensor:
    """Build the fake's sensor from a tuning document, as a real camera's is built."""
    target, grid = ("pisp", (32, 32)) if board == "pi5" else ("bcm2835", (12, 16))
    red, green, blue = shading_gains(*grid).reshape(3, -1)
    algorithms = {
        "rpi.black_level": {"black_level": BLACK_16BIT},
        "rpi.awb": {
            "ct_curve": np.ravel(GREYS).tolist(),
            "modes": {"auto": {"lo": 2500, "hi": 9000}},
            "priors": [{"lux": 0, "prior": [2000, 0, 13000, 0]}],
        },
        "rpi.alsc": {
            "luminance_lut": green.tolist(),
            "calibrations_Cr": [{"ct": 4500, "table": (red / green).tolist()}],
            "calibrations_Cb": [{"ct": 4500, "table": (blue / green).tolist()}],
        },
        "rpi.ccm": {"ccms": [{"ct": 4500, "ccm": np.ravel(CCM).tolist()}]},
    }
    listed = [{name: settings} for name, settings in algorithms.items()]
    return Sensor.from_dict({"version": 2.0, "target": target, "algorithms": listed}, "fake")


def with_crosstalk(rgb: np.ndarray) -> np.ndarray:
    """Return the colours of a sensor whose channels each take a third of their signal from the others."""
    return (rgb + rgb.mean(axis=-1, keepdims=True)) / 2


def add_defects(mosaic: np.ndarray, faults: Collection[str], black: int, white: int) -> None:
    """Spoil samples in place, the same ones in every frame."""
    hot, dead = np.random.default_rng(0).integers(mosaic.size, size=(2, mosaic.size // 1000))
    if "hot-pixels" in faults:
        mosaic.flat[hot] = np.minimum(mosaic.flat[hot] + white // 4, white)
    if "dead-pixels" in faults:
        mosaic.flat[dead] = black
    if "dead-column" in faults:
        mosaic[:, mosaic.shape[1] * 2 // 7] = black


def flipped_order(order: str, hflip: bool, vflip: bool) -> str:
    """Return the Bayer order of a mosaic after it is flipped."""
    return "".join(order[site ^ (hflip + 2 * vflip)] for site in range(4))


def grant_raw(order: str, size: Size, bits: int, board: str, packed: bool) -> dict[str, Any]:
    """Return the raw stream that a board grants: on a Pi 5, 16 bits, or PISP_COMP1 if `packed`."""
    if board == "pi5":
        name, alignment = f"{order}_PISP_COMP1" if packed else f"S{order}16", 64
    else:
        name, alignment = f"S{order}{bits}{'_CSI2P' if packed and bits > 8 else ''}", 32
    return {
        "format": name,
        "size": size,
        "stride": round_up(Layout.parse(name).row_bytes(size[0]), alignment),
    }


def raw_bytes(mosaic: np.ndarray, bits: int, stream: dict[str, Any]) -> np.ndarray:
    """uint8 (H, stride). The padding is 255, so that a reader who takes it for pixels is found out."""
    layout, height = Layout.parse(stream["format"]), len(mosaic)
    samples = mosaic << (layout.bits - bits)
    if layout.packing == "pisp":
        data = _compress(samples)
    elif layout.is_packed:
        low_bits = bits - 8
        groups = samples.reshape(height, -1, 8 // low_bits)
        low = ((groups % (1 << low_bits)) << np.arange(0, 8, low_bits)).sum(axis=-1)
        data = np.dstack([groups >> low_bits, low]).astype(np.uint8)
    else:
        data = samples.astype("<u2" if layout.packing == "u16" else np.uint8)
    data = np.ascontiguousarray(data).view(np.uint8).reshape(height, -1)
    return np.pad(data, ((0, 0), (0, stream["stride"] - data.shape[1])), constant_values=255)


def _compress(samples: np.ndarray) -> np.ndarray:
    """PISP_COMP1 in its coarsest mode alone, which holds any four samples."""
    values = np.maximum(samples.astype(np.int32) - 2048, 0)
    codes = np.minimum((values + 128) // 256, (values + 256) // 512 + 47).clip(max=175).astype(np.uint32)
    groups = codes.reshape(len(samples), -1, 4, 2)
    pairs = groups[:, :, ::2] % 16 + groups[:, :, ::2] // 16 * 2816 + groups[:, :, 1::2] * 16
    return (3 + (pairs[:, :, 0] << 2) + (pairs[:, :, 1] << 17)).astype("<u4")


def processed(
    mosaic: np.ndarray, order: str, bits: int, share: float, gains: tuple[float, float], size: Size
) -> np.ndarray:
    """uint8 RGB through black level, shading, colour gains, matrix and a gamma of 2.2."""
    y, x = (np.arange(n) * (side // 2) // n * 2 for n, side in zip(size[::-1], mosaic.shape, strict=True))
    sites = map(order.index, "RGB")
    linear = np.array([mosaic[y + site // 2].take(x + site % 2, axis=1) for site in sites], np.float32)
    linear -= BLACK_16BIT / 2 ** (16 - bits)
    linear *= shading_gains(*size[::-1], share)
    linear *= np.array((gains[0], 1, gains[1]), np.float32)[:, None, None]
    linear *= 2 ** (16 - bits) / (65535 - BLACK_16BIT)
    srgb = np.clip(np.minimum(linear, 1).reshape(3, -1).T @ np.array(CCM, np.float32).T, 0, 1)
    return np.rint(srgb ** (1 / DISPLAY_GAMMA) * 255).astype(np.uint8).reshape(*size[::-1], 3)
