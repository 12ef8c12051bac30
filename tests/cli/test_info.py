import numpy as np

import isp


def test_it_names_the_backend_that_a_pipeline_gets(isp_command):
    (facts,) = isp_command("info", "--json").json
    assert facts["backend"] == isp.Pipeline().backend.name
    assert facts["versions"]["numpy"] == np.__version__


def test_it_says_when_the_c_is_missing(isp_command, monkeypatch):
    for module in ("isp.studies.profiling.machine", "isp.fixed.backend"):
        monkeypatch.setattr(f"{module}.native_instruction_sets", list)
    out = isp_command("info").out
    assert "not built" in out
    assert "numba (host)" in out
