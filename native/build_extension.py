"""The cffi extension `isp.fixed._native`, which `pip install` builds from the Python kernels."""

import json
import platform
import sys
from pathlib import Path

from cffi import FFI

sys.path.insert(0, ".")  # the translator needs nothing but the standard library

from isp.translator.entries import COMPILER_FLAGS, entry_list, entry_table
from isp.translator.fingerprint import fingerprint
from isp.translator.unit import ENTRIES, Unit

GENERATED = Path("build/generated")
_VARIANTS = {"x86_64": ["avx2", "avx512"], "aarch64": ["neon"], "arm64": ["neon"]}


def generate() -> list[str]:
    """Write the kernels, what describes them, and a file for each instruction set; return those files."""
    unit = Unit()
    entries = unit.sources.marked(*ENTRIES)
    files = {"kernels.h": entry_table(unit, entries)}
    read = sorted(
        module.path.relative_to(unit.sources.root).as_posix() for module in unit.sources.modules.values()
    )
    texts = {
        "isp_entry_list": "\n".join(entry_list(unit, entries)),
        "isp_sources": " ".join([fingerprint(unit.sources.root, read), *read]),
    }
    files["described.h"] = "".join(
        f"static const char *const {n} = {json.dumps(text)};\n" for n, text in texts.items()
    )
    for variant in ("scalar", *_VARIANTS.get(platform.machine(), [])):
        files[f"{variant}.c"] = (
            f'#define ISP_{variant.upper()}\n#define ENTRIES isp_{variant}\n#include "kernels.h"\n'
        )
    GENERATED.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        if not (
            (path := GENERATED / name).exists() and path.read_text("utf-8") == text
        ):  # or all is built again
            path.write_text(text, "utf-8")
    return [str(GENERATED / name) for name in files if name.endswith(".c")]


builder = FFI()
builder.cdef("""
    typedef void isp_entry(const int64_t *words, int64_t *results);
    static const char *const isp_entry_list;
    static const char *const isp_sources;
    isp_entry *const *isp_entries(const char *instruction_set);
    void isp_run(isp_entry *const *entries, int64_t *steps, const uint8_t *pixels, int64_t rows, int64_t
    row_bytes, int64_t *counts, int64_t *ends, int is_timed); int isp_chi2_floats(int is_wide, const float *x,
    size_t n, const float *y, size_t m, size_t bins, float *out);
""")
builder.set_source(
    "isp.fixed._native",
    '#include "host.h"',
    sources=[*generate(), "native/chi2_floats.c"],
    depends=sorted(
        map(str, [*GENERATED.glob("*.h"), *Path("native").glob("*.h"), *Path("isp/native").rglob("*.h")])
    ),
    include_dirs=["native", "isp/native", str(GENERATED)],
    extra_compile_args=[*COMPILER_FLAGS, "-g0", "-fno-wrapv", "-fvisibility=hidden"],
    optional=True,  # with no compiler the package still installs, and runs on Numba
)
