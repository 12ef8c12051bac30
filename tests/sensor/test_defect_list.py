from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isp
from isp.calibration.defects import Faults, defect_list

LISTED = {"size": (64, 48), "order": "BGGR", "samples": [(9, 20), (40, 31)], "columns": [17]}


@pytest.mark.parametrize(("order", "axes"), [("BGGR", ()), ("GBRG", 1), ("GRBG", 0), ("RGGB", (0, 1))])
def test_the_list_follows_a_flip(tmp_path, order, axes):
    isp.Sensor("worn", 64, defects=LISTED).save(tmp_path / "worn.json")
    sound = np.full((48, 64), 400, np.uint16)
    faulty = sound.copy()
    faulty[20, 9] = faulty[31, 40] = faulty[:, 17] = 420  # too mild to be found without the list
    frame, clean = (
        isp.Frame.from_array(np.flip(each, axes), f"S{order}10", tmp_path / "worn.json")
        for each in (faulty, sound)
    )
    unlisted = replace(frame, sensor=replace(frame.sensor, defects=None))
    pipeline = isp.Pipeline(model="paper")
    mended, wanted, left = (pipeline.develop(each, (1, 1, 1), 16, 1) for each in (frame, clean, unlisted))
    assert_array_equal(mended, wanted)
    assert not np.array_equal(left, wanted)


def test_an_unknown_order_is_refused():
    with pytest.raises(isp.IspError, match=r"defects\.order is 'RGB'\. Give one of RGGB"):
        isp.Sensor(defects=LISTED | {"order": "RGB"})


def test_a_list_is_not_gathered_from_frames_of_different_flips():
    mosaic = np.full((48, 64), 400, np.uint16)
    mosaic[20, 9] = 900
    shots = (mosaic, "SBGGR10"), (mosaic[:, ::-1], "SGBRG10")
    listed = defect_list(Faults.of(isp.Frame.from_array(*shot, black=64)) for shot in shots)
    assert (listed.order, listed.samples.tolist()) == ("BGGR", [[9, 20]])
