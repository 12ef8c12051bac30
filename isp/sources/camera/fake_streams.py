"""The fake camera's buffers: the raw stream's bytes, and its own rendering."""

from typing import Any

import numpy as np

from isp.fixed.buffers import round_up
from isp.layout import Layout, Size
from isp.sources.camera.fake_optics import BLACK_16BIT, CCM, shading_gains

DISPLAY_GAMMA = 2.2


def flipped_order(order: str, hflip: bool, vflip: bool) -> str:
    return "".join(order[site ^ (hflip + 2 * vflip)] for site in range(4))


def grant_raw(order: str, size: Size, bits: int, board: str, packed: bool) -> dict[str, Any]:
    """A Pi 4 grants the sensor's depth. A Pi 5 grants 16 bits, or PISP_COMP1 for any packed request."""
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
    planes = np.array([mosaic[y + order.index(c) // 2][:, x + order.index(c) % 2] for c in "RGB"], np.float32)
    linear = (planes * 2 ** (16 - bits) - BLACK_16BIT) / (65535 - BLACK_16BIT)
    linear = linear * shading_gains(*size[::-1], share) * np.reshape((gains[0], 1, gains[1]), (3, 1, 1))
    srgb = np.clip(np.minimum(linear, 1).transpose(1, 2, 0) @ np.transpose(CCM), 0, 1).astype(np.float32)
    return np.rint(srgb ** (1 / DISPLAY_GAMMA) * 255).astype(np.uint8)
