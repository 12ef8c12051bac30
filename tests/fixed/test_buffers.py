import numpy as np

from isp.fixed.memory import buffer, padded, read_only


def test_buffers_are_zeros_on_a_cache_line():
    for length in range(1, 20):
        array = buffer((3, length), np.int16)
        assert array.shape == (3, length) and array.ctypes.data % 64 == 0 and not array.any()


def test_padding_adds_zeros_up_to_each_multiple():
    assert padded(np.array([[1, 2, 3]]), 2, 4).tolist() == [[1, 2, 3, 0], [0, 0, 0, 0]]


def test_a_read_only_view_leaves_the_callers_array_writable():
    array = np.zeros(3)
    assert not read_only(array).flags.writeable and array.flags.writeable
