import json

import numpy as np
import pytest

from isp import IspError
from isp.sources.spectra import read_power, read_reflectances, read_sensitivities

GRID = np.arange(380, 781, 5)
PLAIN = "wavelength,red,green,blue\n400,0,0.5,2\n550,1,2,0\n700,2,0,0\n"


def expected():
    curves = [(0, 1, 2), (0.5, 2, 0), (2, 0, 0)]
    return [np.interp(GRID, (400, 550, 700), curve, 0, 0) / 2 for curve in curves]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("blue\n", "blue,remarks\nnm,-,-,-\n").replace(",2\n", ",2,checked\n"),
        "\ufeffMy camera\n\nWavelength (nm);B;G;R\r\n700;0;0;2\r\n550;0;2;1\r\n400;2;0,5;0\r\n;;;\r\n",
        PLAIN.replace(",", "\t").replace("wavelength", "wavelength_nm").replace("red", "Red QE"),
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "camera.CSV").write_text(text, "utf-8")
    np.testing.assert_allclose(read_sensitivities(tmp_path / "camera.CSV"), expected())


def test_rawtoaces_json(tmp_path):
    rows = {"400": [0, 0.5, 2], "550": [1, 2, 0], "700": [2, 0, 0]}
    document = {"spectral_data": {"index": {"main": ["R", "G", "B"]}, "data": {"main": rows}}}
    (tmp_path / "camera.json").write_text(json.dumps(document))
    np.testing.assert_allclose(read_sensitivities(tmp_path / "camera.json"), expected())


def test_a_line_between_the_grids_points_keeps_its_power(tmp_path):
    (tmp_path / "lamp.csv").write_text(
        "wavelength,power\n" + "".join(f"{nm},{int(nm == 546)}\n" for nm in range(380, 781))
    )
    assert read_power(tmp_path / "lamp.csv").sum() * 5 == pytest.approx(1)


@pytest.mark.parametrize(
    "name, text, read, hint",
    [
        ("a.csv", PLAIN.replace("550,1", "550,one"), read_sensitivities, "line 3: red is 'one'"),
        ("a.csv", PLAIN.replace("0.5", "0,5"), read_sensitivities, "line 2: 5 cells"),
        ("a.csv", PLAIN.replace("0.5", "nan"), read_sensitivities, "finite"),
        ("a.csv", PLAIN.replace("0.5", "-3"), read_sensitivities, "linear"),
        ("a.csv", PLAIN.replace("700", "550"), read_sensitivities, "two rows for 550"),
        ("a.csv", PLAIN.replace("700", "600"), read_sensitivities, "in nm"),
        ("a.csv", PLAIN.replace("blue", "ir"), read_sensitivities, "red, green and blue"),
        ("a.csv", PLAIN, read_power, "3 curves"),
        ("a.csv", PLAIN.replace("0.5", "50"), read_reflectances, "percent"),
        ("a.json", '{"400": [1], "400": [2]}', read_power, "'400' is there twice"),
        ("a.json", "[1]", read_sensitivities, "rawtoaces"),
        pytest.param("a.csv", PLAIN + " " * 2**23, read_sensitivities, "limit", id="huge"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, text, read, hint):
    (tmp_path / name).write_text(text)
    with pytest.raises(IspError, match=f"{name}: .*{hint}"):
        read(tmp_path / name)
