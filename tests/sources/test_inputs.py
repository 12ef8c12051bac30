import pickle

import numpy as np
import pytest

from isp.errors import IspError
from isp.sources.inputs import expand

DUMP = {"size": "2x2", "format": "SRGGB8", "black": 0}


def test_a_folder_gives_its_frames_in_order(tmp_path):
    for name in ("b.RAW", "a.raw", "._a.raw", "notes.txt"):
        (tmp_path / name).write_bytes(bytes(4))
    np.save(tmp_path / "c.npy", np.zeros((4, 4, 3)))
    items = expand([tmp_path], **DUMP)
    assert [item.path.name for item in items] == ["a.raw", "b.RAW", "c.npy"]
    assert [item.read().size for item in items] == [(2, 2), (2, 2), (4, 4)]


def test_a_short_last_frame_fails_alone(tmp_path):
    (tmp_path / "v.raw").write_bytes(bytes(range(11)))
    first, second, last = pickle.loads(pickle.dumps(expand([tmp_path / "v.raw"], **DUMP)))
    assert "several frames" in first.read().warnings[0]
    assert (second.index, second.read().pixels.tolist()) == (1, [[4, 5], [6, 7]])
    with pytest.raises(IspError, match=r"v\.raw frame 2: .*needs 4 bytes a frame, but only 3"):
        last.read()


def test_bad_inputs_fail_only_when_read(tmp_path):
    missing, empty = expand([tmp_path / "gone.raw", tmp_path], **DUMP)
    with pytest.raises(IspError, match="No such file"):
        missing.read()
    with pytest.raises(IspError, match="no frames"):
        empty.read()


def test_a_dataset_gives_lights_and_yields_to_options(tmp_path):
    (tmp_path / "a.raw").write_bytes(bytes([9] * 4))
    (tmp_path / "frames.csv").write_text("file,sensor,r,g,b,size,format\na.raw,srgb,1,2,3,2x2,SBGGR8")
    (item,) = expand([tmp_path], black=5)
    assert (item.light, item.read().black[0], item.read().sensor.name) == ((0.5, 1, 1.5), 5, "srgb")
