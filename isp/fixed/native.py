"""The C kernels behind the signatures of their Numba twins. Callers guarantee shapes and types."""

from functools import cache
from typing import Any

import numpy as np

from isp.fixed._native import ffi, lib
from isp.fixed.formats import Rule

_PACKINGS = {"u16": lib.ISP_U16, "u8": lib.ISP_U8, "csi2p10": lib.ISP_CSI2P10, "csi2p12": lib.ISP_CSI2P12}
_I16, _U16, _I32, _U8, _F32 = map(
    ffi.typeof, ("int16_t[]", "uint16_t[]", "int32_t[]", "uint8_t[]", "float[]")
)
_pointer = ffi.from_buffer


@cache
def instruction_sets() -> dict[str, int]:
    """The variants that this CPU runs and their flags, the fastest last."""
    found = lib.isp_detect_cpu()
    known = {
        "avx2": lib.ISP_CPU_AVX2,
        "avx512": lib.ISP_CPU_AVX2 | lib.ISP_CPU_AVX512,
        "neon": lib.ISP_CPU_NEON,
    }
    return {"scalar": 0} | {name: flag for name, flag in known.items() if found & flag == flag}


def _rule_fields(rule: Rule) -> dict[str, float]:
    return {"bias": rule.bias, "shift": rule.right, "lowest": rule.lowest, "highest": rule.highest}


@cache
def _rule(rule: Rule) -> Any:
    return ffi.new("isp_rule *", _rule_fields(rule))


class Kernels:
    """One instruction set's kernels."""

    def __init__(self, instruction_set: str) -> None:
        self.cpu = instruction_sets()[instruction_set]

    @staticmethod
    def plan(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
        """Return an `isp_front_plan`. The caller keeps `arrays` alive."""
        pointers = {name: _pointer(f"{array.dtype}_t[]", array) for name, array in arrays.items()}
        coded = {"packing": _PACKINGS[fields["packing"]], "rule": _rule_fields(fields["rule"])}
        return ffi.new("isp_front_plan *", fields | coded | pointers)

    def front_end(
        self, plan: Any, pixels: np.ndarray, view: np.ndarray, valid: np.ndarray
    ) -> tuple[int, tuple[int, ...]]:
        """Return the largest sample, and the saturations of the offset, the demosaic and the downscale."""
        counts = ffi.new("isp_front_counts *")
        stride = pixels.shape[1] * pixels.itemsize
        lib.isp_front_end(
            self.cpu, plan, _pointer(_U8, pixels), stride, _pointer(_I16, view), _pointer(_U8, valid), counts
        )
        return counts.peak, (counts.below_black, 0, counts.saturated)

    def unpack_rows(self, packed: np.ndarray, start: int, stop: int, bits: int, samples: np.ndarray) -> None:
        """Unlike its twin's, `samples` is no ring."""
        packing = _PACKINGS["u8" if bits == 8 else f"csi2p{bits}"]
        rows, out = _pointer(_U8, packed[start:]), _pointer(_U16, samples[start:])
        lib.isp_unpack(self.cpu, rows, packed.shape[1], samples.shape[1], stop - start, packing, out)

    def demosaic(self, mosaic: np.ndarray, red_site: int, out: np.ndarray) -> None:
        height, width = mosaic.shape
        lib.isp_demosaic(self.cpu, _pointer(_U16, mosaic), width, height, red_site, _pointer(_U16, out))

    def project(
        self,
        descriptors: np.ndarray,
        basis: np.ndarray,
        offsets: np.ndarray,
        rule: Rule,
        scratch: np.ndarray,
        out: np.ndarray,
    ) -> int:
        operands = _product_operands(descriptors, basis, offsets)
        return lib.isp_project(self.cpu, *operands, _rule(rule), _pointer(_I16, scratch), _pointer(_I16, out))

    def nearest(
        self, points: np.ndarray, words: np.ndarray, offsets: np.ndarray, scratch: np.ndarray, out: np.ndarray
    ) -> None:
        operands = _product_operands(points, words, offsets)
        lib.isp_nearest(self.cpu, *operands, _pointer(_I16, scratch), _pointer(_I32, out))

    def chi2_counts(
        self, histogram: np.ndarray, support: np.ndarray, totals: np.ndarray, one: int, out: np.ndarray
    ) -> None:
        lib.isp_chi2_counts(
            self.cpu,
            _pointer(_I32, histogram),
            len(histogram),
            _pointer(_U16, support),
            _pointer(_I32, totals),
            len(out),
            _reciprocals(one),
            one.bit_length() - 1,
            _pointer(_I32, out),
        )

    def chi2_floats(self, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> bool:
        rows_x, rows_y, distances = _pointer(_F32, x), _pointer(_F32, y), _pointer(_F32, out)
        return bool(lib.isp_chi2_floats(self.cpu, rows_x, len(x), rows_y, len(y), x.shape[1], distances))


def _product_operands(points: np.ndarray, matrix: np.ndarray, offsets: np.ndarray) -> tuple[Any, ...]:
    return _pointer(_I16, points), *points.shape, _pointer(_I16, matrix), _pointer(_I32, offsets), len(matrix)


@cache
def _reciprocals(one: int) -> Any:
    """χ²'s table, for every sum of two counts below 2**15."""
    return _pointer(_I32, (one // np.maximum(np.arange(1 << 16), 1)).astype(np.int32))
