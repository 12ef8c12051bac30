import cv2
import numpy as np
import pytest

import isp


@pytest.mark.parametrize(("shape", "shown"), [((90, 160), (180, 320)), ((160, 80), (320, 160))])
def test_a_notebook_gets_the_picture_in_the_frames_shape(shape, shown):
    frame = isp.Frame.from_array(np.full((*shape, 3), (0.4, 0.2, 0.1)))
    result = isp.Pipeline("manual:r=1,b=1").process(frame)
    picture = cv2.imdecode(np.frombuffer(result._repr_png_(), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    assert picture.shape == (*shown, 3) and (picture == result.image[0, 0]).all()
    assert isp.Pipeline(preview=False).process(frame)._repr_png_() is None
