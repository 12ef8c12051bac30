"""Precision tables: their file, their refusals, and what the pipeline does under any of them."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from isp.errors import IspError
from isp.fixed.formats import Format
from isp.fixed.kernels import Kernel
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.precision import SIGNALS, Precision
from isp.sensor.description import Sensor
from tests.definitions import photograph, site_colours

FIXED = Precision()


@pytest.mark.parametrize("name", ["fixed", "float"])
def test_a_table_survives_its_file(tmp_path, name):
    table = Precision.load(name).with_rows(gain={"bits": 12, "fraction": 8})
    if not table.floating:
        table = table.with_rows(gain={"rounding": "floor"}, word={"overflow": "wrap"})
    table.save(tmp_path / "table.toml")
    assert replace(Precision.load(tmp_path / "table.toml"), name=name) == table


def test_a_file_needs_only_the_rows_that_differ(tmp_path):
    (tmp_path / "table.toml").write_text("\ufeff[Gain]\nFraction = 8\nrounding = 'Floor'\n", "utf-8")
    assert Precision.load(tmp_path / "table.toml").formats == {
        **FIXED.formats,
        "gain": Format(16, 8, "floor"),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[gian]\nbits = 8", "no signal is called gian"),
        ("[gain]\nwidth = 8", "only bits, fraction"),
        ("gain = 8", "must be a table"),
        ("[gain]\nbits = 25", "gain.bits = 25"),
        ("[gain]\nbits = 1", "gain.bits = 1"),
        ("[gain]\nbits = 12.0", "gain.bits = 12.0"),
        ("[gain]\nbits = 8", "gain.fraction = 12"),
        ("[gain]\nfraction = -1", "gain.fraction = -1"),
        ("[gain]\nfraction = true", "gain.fraction = True"),
        ("[gain]\nrounding = 'even'", "nearest or floor"),
        ("[gain]\noverflow = []", "saturate or wrap"),
        ("[gain]\nbits = 17", "viewfinder (Q1.15) and gain (UQ5.12) could overflow"),
        ("[matrix]\nbits = 17", "balanced (UQ0.14) and matrix (Q5.12) could overflow"),
        ("[viewfinder]\nfraction = 0", "viewfinder (Q16.0) and gain (UQ4.12) could overflow"),
        ("[matrix]\noverflow = 'wrap'", "always saturates"),
        ("[reciprocal]\nrounding = 'nearest'", "round it down"),
        ("[reciprocal]\nbits = 17", "no bit for 1 / 1"),
        ("floating = true\n[gain]\nrounding = 'floor'", "gain.rounding has no effect"),
        ("", "empty"),
        ("floating = 1", "true or false"),
        ("version = 2", "version 2 is unknown"),
        ("[gain", "not a precision table"),
        ("# \xff", "not a precision table"),
        pytest.param("gain = " + "[" * 5000, "not a precision table", id="nested"),
        pytest.param("#" * (2**16 + 1), "larger than", id="huge"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_cause(tmp_path, text, cause):
    path = tmp_path / "table.toml"
    path.write_text(text, "latin-1")
    with pytest.raises(IspError) as caught:
        Precision.load(path)
    message = str(caught.value)
    assert message.startswith(str(path)) and cause in message and "\n" not in message


def test_what_is_no_table_is_refused(tmp_path):
    for source in ("double", tmp_path, None, 16):
        with pytest.raises(IspError, match="fixed, float or a TOML table"):
            Precision.load(source)


def test_constants_are_rounded_by_their_row_and_saturated():
    table, values = FIXED.with_rows(matrix={"bits": 4, "fraction": 1}), [0.24, 0.25, -0.25, -0.26, 9, -9]
    floored = table.with_rows(matrix={"rounding": "floor"})
    assert table.quantise(values, "matrix", np.int16).tolist() == [0, 1, 0, -1, 7, -8]
    assert floored.quantise(values, "matrix", np.int16).tolist() == [0, 0, -1, -1, 7, -8]
    floats = replace(table, floating=True).quantise(values, "matrix", np.int64)
    assert floats.tolist() == [*values[:4], 4, -4]


@pytest.fixture(scope="module")
def frame():
    colours = site_colours("RGGB", (240, 320))
    scene = np.choose(colours, photograph()[:, 80:] * np.reshape([0.6, 1.3, 0.8], (3, 1, 1)))
    sensor = Sensor(
        black_level=64, ccm=[[1.3, -0.2, -0.1], [-0.1, 1.2, -0.1], [0, -0.3, 1.3]], d65_white=[0.6, 1.3, 0.8]
    )
    return Frame.from_array(np.minimum(64 + 959 * scene, 1023).astype(np.uint16), "SRGGB10", sensor)


def run_every_stage(frame, precision, backend="auto", awb="gray-world"):
    """Every category counts as detected, so that refinement runs whatever the table did to the scores."""
    pipeline = Pipeline(awb, precision=precision, backend=backend)
    view = pipeline.front_end(frame)
    recognition = pipeline.recognise(view)
    result = pipeline.estimate(view, replace(recognition, detected=frozenset(recognition.scores)))
    result.image = pipeline.render(view, result.gains)
    return result


def compiled_signatures():
    modules = [module for name, module in sys.modules.items() if name.startswith("isp.")]
    kernels = [value for module in modules for value in vars(module).values() if isinstance(value, Kernel)]
    assert len(kernels) > 50
    return {(kernel.name, signature) for kernel in kernels for signature in kernel.compiled.signatures}


@pytest.fixture
def run(frame, signal):
    """`run_every_stage` with an estimator that uses the signal."""
    return partial(run_every_stage, frame, awb="gray-edge" if signal in ("tap", "edge") else "gray-world")


@pytest.fixture
def default_result(run):
    return run(FIXED)


@pytest.mark.parametrize("signal", SIGNALS)
def test_any_format_runs_sanely_or_is_refused_and_compiles_nothing(run, signal):
    run(FIXED, "numba")
    if SIGNALS[signal].fused:  # any format but its own takes the front end that stores it
        run(FIXED.with_rows(**{signal: {"fraction": 1}}), "numba")
    most, compiled, ran = SIGNALS[signal].most_bits, compiled_signatures(), 0
    for row in (
        {"bits": 2, "fraction": 2},
        {"bits": 2, "fraction": 0, "rounding": "floor"},
        {"bits": 6, "fraction": 6, "overflow": "wrap"},
        {"fraction": 0},
        {"bits": most, "fraction": most},
    ):
        try:
            precision = FIXED.with_rows(**{signal: row})
            result, twin = (run(precision, backend) for backend in ("numba", "auto"))
        except IspError as error:
            assert signal in str(error), row
            continue
        ran += 1
        assert all(1 / 17 < channel < 17 for channel in result.illuminant), row
        assert all(0 <= gain <= 16 for gain in result.gains), row
        assert result.as_dict() == twin.as_dict() | {"backend": "numba"}, row
        assert_array_equal(result.image, twin.image)
    assert ran and compiled_signatures() == compiled


@pytest.mark.parametrize("signal", SIGNALS)
def test_formats_near_the_default_give_nearly_its_result(run, default_result, signal):
    """An overflow inside a kernel, or a shift tied to the default format, would show as a jump."""
    bits, fraction = FIXED.formats[signal].bits, FIXED.formats[signal].fraction
    spare = SIGNALS[signal].most_bits - bits
    for more_bits, more_fraction in {(-1, -1), (spare, 0), (spare, spare), (min(spare, 1),) * 2}:
        row = {"bits": bits + more_bits, "fraction": fraction + more_fraction}
        try:
            result = run(FIXED.with_rows(**{signal: row}))
        except IspError as error:
            assert more_bits > 0 and "could overflow" in str(error), row
            continue
        assert result.illuminant == pytest.approx(default_result.illuminant, rel=0.02), row
        assert np.abs(result.image.astype(int) - default_result.image).mean() < 1, row
        for name, category in result.categories.items():
            assert category.score == pytest.approx(default_result.categories[name].score, abs=0.15), row
