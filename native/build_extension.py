"""The cffi extension `isp.fixed._native`, which `pip install` builds."""

from pathlib import Path

from cffi import FFI

NATIVE = Path(__file__).parent

declarations = (NATIVE / "isp.h").read_text().split("/* cffi begin */")[1].split("/* cffi end */")[0]
builder = FFI()
builder.cdef(declarations + "unsigned isp_detect_cpu(void);")
builder.set_source(
    "isp.fixed._native",
    '#include "host.h"',
    sources=sorted(f"native/{path.name}" for path in NATIVE.glob("*.c")),
    depends=sorted(f"native/{path.name}" for path in NATIVE.glob("*.h")),
    include_dirs=["native"],
    extra_compile_args=["-std=c99", "-O3", "-fno-wrapv", "-fvisibility=hidden"],
    optional=True,  # with no compiler the package still installs, and runs on Numba
)
