"""The cffi extension `isp.kernels._native`, which `pip install` builds."""

from pathlib import Path

from cffi import FFI

NATIVE = Path(__file__).parent

# Asking the CPU is the host's business, so it stays out of the freestanding sources.
DETECT_CPU = """
#include "isp.h"

static unsigned isp_detect_cpu(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx2") ? ISP_CPU_AVX2 : 0;
#elif defined(__aarch64__)
    return ISP_CPU_NEON;
#else
    return 0;
#endif
}
"""

declarations = (NATIVE / "isp.h").read_text().split("/* cffi begin */")[1].split("/* cffi end */")[0]
builder = FFI()
builder.cdef(declarations + "unsigned isp_detect_cpu(void);")
builder.set_source(
    "isp.kernels._native",
    DETECT_CPU,
    sources=sorted(f"native/{path.name}" for path in NATIVE.glob("*.c")),
    depends=sorted(f"native/{path.name}" for path in NATIVE.glob("*.h")),
    include_dirs=["native"],
    extra_compile_args=["-std=c99", "-O3", "-fno-wrapv", "-fvisibility=hidden"],
    optional=True,  # with no compiler the package still installs, and runs on Numba
)
