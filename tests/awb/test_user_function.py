import sys

import numpy as np
import pytest

from isp import IspError, Sensor
from isp.metrics import angular_error
from tests.awb.views import estimator_of, light_of, light_under, measured, scene


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def write(text, name="Mine.py"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def test_a_function_gets_copies_of_the_image_and_the_mask_and_the_sensor():
    sensor = Sensor("mine")
    view = measured(scene(), valid=scene()[1] < 0.5, sensor=sensor)

    def spoiler(image, valid, given):
        np.testing.assert_array_equal(image, scene().transpose(1, 2, 0))
        assert given is sensor and (valid == (scene()[1] < 0.5)).all()
        image[:], valid[:] = 0, False
        return 1e9, 2e9, 3e9

    estimator = estimator_of(spoiler)
    assert angular_error(light_under(estimator, view), (1, 2, 3)) < 1e-4
    assert estimator.family == "other" and view.valid.any() and view.linear().any()


def test_a_file_may_import_its_neighbours(script):
    script("LIGHT = 3, 2, 1", "isp_test_neighbour.py")
    file = script("import isp_test_neighbour as near\ndef Light(*_): return near.LIGHT")
    assert angular_error(light_of(f"{file}:Light", scene()), (3, 2, 1)) < 1e-4


@pytest.mark.parametrize(
    "text, words",
    [
        ("def light(*_):\n    raise ValueError('two\\nlines')", r"ValueError at line 2 \(two lines\)"),
        ("def light(*_): raise SystemExit", "SystemExit"),
        ("def light(image): pass", r"take \(image, valid, sensor\)"),
        ("def light(*_): pass", "returned is None"),
        ("def light(image, *_): return image", "three numbers"),
        ("def light(*_): return 1, float('nan'), 1", "finite"),
        ("def light(*_): return 1, 0, 1", "positive"),
        ("def other(*_): pass", "one of other"),
        ("def light(:", "SyntaxError"),
        ("\nimport no_such_module", "ModuleNotFoundError at line 2"),
    ],
)
def test_a_faulty_file_gets_one_line(script, text, words):
    with pytest.raises(IspError, match=f"Mine.py.*{words}") as raised:
        light_of(f"{script(text)}:light", scene())
    assert "\n" not in str(raised.value)


def test_a_missing_file_or_name(script):
    with pytest.raises(IspError, match="no such Python file"):
        estimator_of("absent.py:light")
    with pytest.raises(IspError, match="one of light"):
        estimator_of(script("def light(*_): pass"))
