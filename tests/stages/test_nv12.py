import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isp
from isp.stages.nv12 import to_nv12


@given(st.integers(2, 40), st.integers(2, 70), st.sampled_from([1, 255]), st.integers(0, 99))
def test_it_agrees_with_opencvs_full_range_conversion(rows, columns, step, seed):
    rgb = (np.random.default_rng(seed).integers(0, 255 // step + 1, (rows, columns, 3)) * step).astype(
        np.uint8
    )
    even = rgb[: rows // 2 * 2, : columns // 2 * 2]
    y, cr, cb = cv2.split(cv2.cvtColor(even, cv2.COLOR_RGB2YCrCb))
    chroma = cv2.resize(np.dstack([cb, cr]), (columns // 2, rows // 2), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(to_nv12(rgb), np.vstack([y, chroma.reshape(rows // 2, -1)])).max() <= 1


def test_greys_keep_their_code_and_have_no_chroma():
    planes = to_nv12(np.tile(np.arange(256, dtype=np.uint8)[:, None], (2, 1, 3)))
    assert planes[0].tolist() == [*range(256)] and (planes[2] == 128).all()


@pytest.mark.parametrize("picture", [np.zeros((1, 8, 3), "u1"), np.zeros((4, 4), "u1"), np.zeros((4, 4, 3))])
def test_what_it_cannot_hold_is_refused(picture):
    with pytest.raises(isp.IspError, match="at least 2x2"):
        to_nv12(picture)
