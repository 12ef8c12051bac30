"""Raw and image files, written from their formats' definitions."""

import struct
import zlib

import numpy as np
import tifffile
from PIL import Image, ImageOps

XYZ_TO_SRGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
DAYLIGHT = np.array([0.5, 1, 0.75])
BLACKS = {"R": 60, "Gr": 61, "Gb": 62, "B": 63}
SITES = {"RGGB": "R Gr Gb B", "GRBG": "Gr R B Gb", "GBRG": "Gb B R Gr", "BGGR": "B Gb Gr R"}
NOISE = np.random.default_rng(0).integers(100, 1000, (48, 64), np.uint16)


def write_dng(
    path,
    pixels=NOISE,
    order="RGGB",
    make="Acme",
    orientation=1,
    matrix=True,
    photometric=32803,
    extra=(),
    preview=False,
    byteorder="<",
    **storage,
):
    """A camera with sRGB's primaries, whose response to daylight is DAYLIGHT.

    `extra` tags replace the usual ones. With `preview`, the raw image is in a SubIFD.
    """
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
    tags = [*{tag[0]: tag for tag in (*tags, *extra)}.values()]
    with tifffile.TiffWriter(path, byteorder=byteorder) as file:
        if preview:
            of_file = [tag for tag in tags if tag[0] in (271, 272, 274, 50706, 50721, 50778)]
            file.write(
                np.zeros((6, 8, 3), np.uint8), subfiletype=1, subifds=1, extratags=of_file, metadata=None
            )
            tags = [tag for tag in tags if tag not in of_file]
        file.write(pixels, photometric=photometric, extratags=tags, metadata=None, **storage)
    return path


def upright(pixels, orientation):
    """One plane as Pillow turns it for an Orientation tag."""
    image = Image.fromarray(pixels.astype(np.float32))
    image.getexif()[274] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def gain_map(gains, area, plane=0, planes=1, pitch=1, spacing=None, origin=(0, 0)):
    """A GainMap opcode for (rows, columns) or (rows, columns, planes), by default from corner to corner."""
    gains = np.atleast_3d(gains)
    spacing = spacing or [1 / max(points - 1, 1) for points in gains.shape[:2]]
    fields = *area, plane, planes, pitch, pitch, *gains.shape[:2], *spacing, *origin, gains.shape[2]
    return 9, struct.pack(">10I4dI", *fields) + gains.astype(">f4").tobytes()


def opcode_list(number, *opcodes):
    """The tag OpcodeList1, 2 or 3, from pairs of an opcode's number and its parameters."""
    entries = (struct.pack(">4I", opcode, 0x01030000, 0, len(body)) + body for opcode, body in opcodes)
    data = struct.pack(">I", len(opcodes)) + b"".join(entries)
    return {1: 51008, 2: 51009, 3: 51022}[number], 7, len(data), data


def png(width, height, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")
