"""A DNG's lens shading: the gains of its GainMap and FixVignetteRadial opcodes."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from isp.errors import IspError
from isp.fixed.curves import interpolate
from isp.shading import MAX_GAIN
from isp.sources.dng import Area, DngTags, damaged_tag

GRID = 64  # cells a side. A table is held flat beyond its outer centres, so it needs more than a map's points

_VIGNETTE, _MAP_POLYNOMIAL, _GAIN_MAP = 3, 8, 9
# The opcodes that change levels. Warps and the repair of bad pixels do not move the light.
_NAMES = {
    _VIGNETTE: "FixVignetteRadial",
    7: "MapTable",
    _MAP_POLYNOMIAL: "MapPolynomial",
    _GAIN_MAP: "GainMap",
    10: "DeltaPerRow",
    11: "DeltaPerColumn",
    12: "ScalePerRow",
    13: "ScalePerColumn",
}
_MOST_OPCODES = 1000
_HEADER = struct.Struct(">4I")  # the opcode, its version, its flags and the length of its parameters
_GAIN_MAP_HEADER = struct.Struct(">4i6I4dI")


@dataclass(frozen=True)
class _Samples:
    """One plane's samples at the centres of the grid's cells. Positions count from the active area."""

    y: np.ndarray
    x: np.ndarray
    active_shape: tuple[int, int]
    plane: int
    parity: tuple[int, int] | None  # of the rows and columns of a Bayer site; None for a full plane


def shading_gains(tags: DngTags, sites: Sequence[int] | None) -> np.ndarray | None:
    """(3, GRID, GRID) for R, G and B over the crop as it is stored, or None if the file has no shading.

    `sites` are those of R, Gr, Gb and B in a mosaic, numbered as in `DngTags.black`.
    """
    crop, active = tags.crop, tags.active
    centres = (np.arange(GRID) + 0.5) / GRID
    y, x = (crop[axis] - active[axis] + centres * crop.shape[axis] for axis in (0, 1))
    colours = [_Samples(y, x, active.shape, plane, None) for plane in (0, 1, 1, 2)]
    # List 2 sees a mosaic, which has one plane. List 3 sees it demosaiced.
    bayer = [_Samples(y, x, active.shape, 0, (s // 2 - active.top, s % 2 - active.left)) for s in sites or ()]
    gains = np.ones((4, GRID, GRID))
    for number, channels in (2, bayer or colours), (3, colours):
        for opcode, parameters in _opcodes(tags, number):
            if evaluate := {_GAIN_MAP: _gain_map, _VIGNETTE: _vignette}.get(opcode):
                try:
                    gains *= [evaluate(parameters, samples) for samples in channels]
                except (struct.error, ValueError):
                    raise damaged_tag(f"OpcodeList{number}") from None
    if not ((gains > 1 / MAX_GAIN) & (gains < MAX_GAIN)).all():
        raise IspError(
            f"its opcode lists give shading gains outside 1/{MAX_GAIN} to {MAX_GAIN}. "
            "Copy the file again, or remove OpcodeList2 and OpcodeList3 with ExifTool."
        )
    # The greens are averaged before they are corrected, so it is their losses that average.
    green = 2 / (1 / gains[1] + 1 / gains[2])
    return None if (gains == 1).all() else np.stack([gains[0], green, gains[3]])


def unapplied(tags: DngTags) -> str | None:
    """A warning that names the opcodes which change levels and are left out."""
    applied = {(number, opcode) for number in (2, 3) for opcode in (_GAIN_MAP, _VIGNETTE)}
    if tags.is_lossy:  # LibRaw's decoder applies this one.
        applied.add((2, _MAP_POLYNOMIAL))
    names = {
        f"{_NAMES[opcode]} in OpcodeList{number}": None
        for number in tags.opcodes
        for opcode, _ in _opcodes(tags, number)
        if opcode in _NAMES and (number, opcode) not in applied
    }
    return f"Not applied, so colours may be off: {', '.join(names)}." if names else None


def _opcodes(tags: DngTags, number: int) -> Iterator[tuple[int, bytes]]:
    """Each opcode of a list, with its parameters. A list is big-endian in any file."""
    data = tags.opcodes.get(number, bytes(4))
    count, offset = int.from_bytes(data[:4]), 4
    for _ in range(count):
        if count > _MOST_OPCODES or offset + _HEADER.size > len(data):
            raise damaged_tag(f"OpcodeList{number}")
        opcode, _, _, length = _HEADER.unpack_from(data, offset)
        offset += _HEADER.size + length
        if offset > len(data):
            raise damaged_tag(f"OpcodeList{number}")
        yield opcode, data[offset - length : offset]


def _gain_map(parameters: bytes, samples: _Samples) -> np.ndarray:
    """Bilinear between the map's points and held beyond them. Its coordinates span the active area."""
    fields = _GAIN_MAP_HEADER.unpack_from(parameters)
    area, (first_plane, planes), pitches = Area(*fields[:4]), fields[4:6], fields[6:8]
    points, spacings, origins, map_planes = fields[8:10], fields[10:12], fields[12:14], fields[14]
    table = np.frombuffer(parameters, ">f4", offset=_GAIN_MAP_HEADER.size).reshape(*points, map_planes)
    if not (table.size and min(pitches) and np.isfinite(table).all()):
        raise ValueError("an empty map")
    if not first_plane <= samples.plane < first_plane + planes:
        return np.ones((GRID, GRID))
    if min(area.shape) <= 0:  # An empty area stands for the whole image.
        area = Area(0, 0, *samples.active_shape)

    gains, shares = table[..., min(samples.plane, map_planes - 1)], []
    for axis, positions in enumerate((samples.y, samples.x)):
        if points[axis] > 1 and not (
            spacings[axis] > 0 and np.isfinite([spacings[axis], origins[axis]]).all()
        ):
            raise ValueError("points without a place")
        steps = (positions / samples.active_shape[axis] - origins[axis]) / spacings[axis]
        gains = interpolate(np.arange(points[axis]), gains, steps).T
        # A site's map may start one pixel in, or end one early, and still cover that site.
        is_inside = (positions >= area[axis] - 1) & (positions <= area[axis + 2] + 1)
        parity = None if samples.parity is None else samples.parity[axis]
        shares.append(is_inside * _share_reached(area[axis], pitches[axis], parity))
    return gains ** np.outer(*shares)


def _share_reached(start: int, pitch: int, parity: int | None) -> float:
    """The share of a plane's lines, or of those of one parity, that are every `pitch`th from `start`."""
    if parity is None or pitch % 2:
        return 1 / pitch
    return 2 / pitch if (start - parity) % 2 == 0 else 0


def _vignette(parameters: bytes, samples: _Samples) -> np.ndarray:
    """1 + k0·r² + … + k4·r¹⁰, where r is 1 at the corner farthest from the optical centre."""
    *terms, across, down = struct.unpack(">7d", parameters)
    if not (0 <= across <= 1 and 0 <= down <= 1):
        raise ValueError("a centre outside the image")
    height, width = samples.active_shape
    farthest = (max(down, 1 - down) * height) ** 2 + (max(across, 1 - across) * width) ** 2
    squares = np.add.outer((samples.y - down * height) ** 2, (samples.x - across * width) ** 2)
    return np.polyval([*terms[::-1], 1], squares / farthest)
