"""The backends as test parameters; those that are not built skip."""

import pytest

from isp.fixed.backend import native_instruction_sets

needs_c = pytest.mark.skipif(not native_instruction_sets(), reason="the C kernels are not built")
C_BACKENDS = [f"c-{name}" for name in native_instruction_sets()] or [pytest.param("c", marks=needs_c)]
every_backend = pytest.mark.parametrize("backend", [*C_BACKENDS, "numba"])
