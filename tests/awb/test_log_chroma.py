import numpy as np
import pytest
from scipy import ndimage

from isp.awb.histograms import GRAY_WORLD, LOG_STEPS, count_colours, fill_logs, root_shares
from isp.awb.learned import CANDIDATES, convolve
from tests.awb.views import FIXED, FLOAT

both_precisions = pytest.mark.parametrize("precision", [FIXED, FLOAT], ids=["fixed", "float"])


def places(colours):
    r, g, b = 8 * np.log2(colours.reshape(-1, 3) + 1 / 1024).T
    return np.array([r - b, 2 * g - r - b])


def histogram(colours, weights):
    """Triangular bins an eighth of a stop apart, 32 to a row."""
    (u, v), counts = places(colours), np.zeros(2048)
    for row in (np.floor(u), np.floor(u) + 1):
        for column in (np.floor(v), np.floor(v) + 1):
            shares = (1 - abs(u - row)) * (1 - abs(v - column))
            np.add.at(counts, (32 * row + column).astype(int) % 2048, weights.ravel() * shares)
    return counts


@both_precisions
def test_histograms_meet_their_definitions(precision):
    rng = np.random.default_rng(0)
    image, valid = rng.uniform(0.3, 0.4, (20, 30, 3)), rng.random((20, 30)) < 0.9
    logs, counts = precision.scalars(np.zeros(LOG_STEPS + 1)), precision.scalars(np.ones((11, 2048)))
    fill_logs(logs)
    count_colours(precision.scalars(image.reshape(-1, 3)), valid, np.zeros(3, logs.dtype), logs, counts)

    def around(reduce):
        planes = np.where(valid[..., None], image, np.nan)
        return ndimage.generic_filter(planes, reduce, (3, 3, 1), mode="constant", cval=np.nan)[valid]

    pixels, edges = image[valid], around(lambda x: np.nansum(abs(x[4] - x)) / max(np.isfinite(x).sum(), 1))
    peaks = around(lambda x: np.nansum(x[4] - x) / max(np.isfinite(x).sum(), 1))
    far = abs(image[:-3, :-3] - image[3:, 3:])[valid[:-3, :-3] & valid[3:, 3:]]
    brightness, contrast = pixels.sum(axis=1) + 3 / 1024, edges.sum(axis=1)
    texture, apart = contrast / brightness, abs(places(pixels) - places(edges)).sum(axis=0)
    wanted = [
        histogram(pixels, brightness**2),
        histogram(pixels, (brightness / 4) ** 6),
        histogram(pixels, np.minimum(brightness, 1) * np.maximum(1 - 12 * texture, 0)),
        histogram(pixels, texture),
        histogram(pixels, np.minimum(8 * contrast, 1) * np.maximum(1 - apart / 3, 0)),
        histogram(edges, np.minimum(30 * contrast, 1)),
        histogram(edges, 4 * contrast**2),
        histogram(abs(peaks), np.maximum(peaks.min(axis=1) - 1 / 1024, 0)),
        histogram(far, far.sum(axis=1)),
        histogram(pixels.sum(axis=0) / valid.size, np.ones(1)),
        np.arange(2048) == 0,
    ]
    for got, expected in zip(counts / precision.scalars(1), wanted, strict=True):
        assert abs(got - expected).sum() < 0.02 * expected.sum()


@both_precisions
def test_shares_are_rooted_but_gray_worlds(precision):
    counts = np.random.default_rng(0).integers(0, 200, (11, 2048)) ** 4 / 200**3
    out = np.empty(counts.shape, precision.dtype(np.int16))
    rule = precision.rule("histogram", precision.scalar_fraction)
    root_shares(precision.scalars(counts), precision.scalars(1).item(), rule, out)
    shares = counts / counts.sum(axis=1, keepdims=True)
    wanted = np.where(np.arange(11)[:, None] == GRAY_WORLD, shares, np.sqrt(shares))
    np.testing.assert_allclose(out / precision.one("histogram"), wanted, atol=2**-12)


def test_the_convolution_is_circular_and_exact():
    rng = np.random.default_rng(0)
    histograms = (rng.integers(0, 4096, (11, 2048)) * (rng.random((11, 2048)) < 0.1)).astype(np.int16)
    filters, scores = rng.integers(-500, 500, (11, 2048), np.int16), np.ones(CANDIDATES, np.int32)
    convolve(histograms, np.tile(filters, 2), scores)
    wanted = np.fft.ifft(np.fft.fft(histograms) * np.fft.fft(filters)).real.sum(axis=0)
    np.testing.assert_array_equal(scores, np.round(wanted[: len(scores)]))
