import numpy as np

from isp.model import MemoryColour
from isp.report.chromaticity import outline


def test_an_outline_lies_at_its_mahalanobis_radius():
    centre, covariance = np.array([0.7, 1.5]), np.array([[0.05, -0.1], [-0.1, 0.3]])
    variances, vectors = np.linalg.eigh(covariance)
    axes = vectors.T * [[1], [-1]]
    offsets = outline(MemoryColour(centre, axes, np.sqrt(variances), 0.6, 2, 0.25), 2) - centre
    np.testing.assert_allclose(np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=1), 2**2)
