"""Raw and image files, written from their formats' definitions."""

import struct
import zlib

import numpy as np
import tifffile

XYZ_TO_SRGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
DAYLIGHT = np.array([0.5, 1, 0.75])
BLACKS = {"R": 60, "Gr": 61, "Gb": 62, "B": 63}
SITES = {"RGGB": "R Gr Gb B", "GRBG": "Gr R B Gb", "GBRG": "Gb B R Gr", "BGGR": "B Gb Gr R"}
NOISE = np.random.default_rng(0).integers(100, 1000, (48, 64), np.uint16)


def write_dng(path, pixels=NOISE, order="RGGB", make="Acme", orientation=1, matrix=True, photometric=32803):
    """A camera with sRGB's primaries, whose response to daylight is DAYLIGHT."""
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, make), (272, "s", 0, "One")]
    tags += [(274, "H", 1, orientation), (50717, "H", 1, 1023)]
    if photometric == 32803:
        tags += [(33421, "H", 2, (2, 2)), (33422, "B", 4, ["RGB".index(colour) for colour in order])]
        tags += [(50713, "H", 2, (2, 2)), (50714, "H", 4, [BLACKS[site] for site in SITES[order].split()])]
    if matrix:
        entries = (DAYLIGHT[:, None] * XYZ_TO_SRGB * 10000).round().astype(int).ravel().tolist()
        tags += [
            (50721, "2i", 9, [part for entry in entries for part in (entry, 10000)]),
            (50778, "H", 1, 21),
        ]
    tifffile.imwrite(path, pixels, photometric=photometric, extratags=tags, metadata=None)
    return path


def png(width, height, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")
