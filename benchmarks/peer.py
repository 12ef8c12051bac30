"""The pipeline that an engineer would assemble from the fastest libraries: OpenCV, and NumPy on BLAS.

Its tables are random, since only its time is used. It does the published method's work and no
more: it renders no preview.
"""

import cv2
import numpy as np

RADII, GRID_STEP, DIMENSIONS, WORDS, SUPPORT_VECTORS = (4, 8, 12), 10, 40, 1000, 1000


class Peer:
    def __init__(self, black):
        rng = np.random.default_rng(0)
        self.black = black
        self.sift = cv2.SIFT_create()
        # OpenCV's cells are 1.5 keypoint sizes wide; a patch of radius r has cells of r / 2.
        self.keypoints = [
            cv2.KeyPoint(x, y, radius / 3, 0)
            for radius in RADII
            for y in range(15, 226, GRID_STEP)
            for x in range(15, 306, GRID_STEP)
        ]
        self.mean = rng.uniform(0, 60, 128).astype(np.float32)
        self.basis = np.linalg.qr(rng.normal(size=(128, DIMENSIONS)))[0].astype(np.float32)
        self.words = rng.normal(0, 30, (DIMENSIONS, WORDS)).astype(np.float32)
        self.half_norms = (self.words**2).sum(axis=0) / 2
        counts = rng.multinomial(len(self.keypoints), np.full(WORDS, 1 / WORDS), SUPPORT_VECTORS)
        self.support = list((counts / len(self.keypoints)).astype(np.float32))
        self.weights = rng.normal(size=(2, SUPPORT_VECTORS)).astype(np.float32)
        self.matrix = np.float32([[1.6, -0.5, -0.1], [-0.2, 1.5, -0.3], [0, -0.5, 1.5]])
        self.ellipses = [((0.73, 1.48), (120, 48, 23), 2), ((0.8, 0.45), (40, -5, 30), 3)]

    def process(self, mosaic):
        rgb = cv2.cvtColor(cv2.subtract(mosaic, self.black), cv2.COLOR_BayerRGGB2RGB)
        small = cv2.resize(rgb, (320, 240), interpolation=cv2.INTER_AREA)
        light = np.float32(cv2.mean(small)[:3])
        balanced = cv2.transform(small.astype(np.float32), np.diag(1 / light))
        grey = cv2.convertScaleAbs(cv2.cvtColor(balanced, cv2.COLOR_RGB2GRAY), alpha=64)

        descriptors = self.sift.compute(grey, self.keypoints)[1]
        closeness = ((descriptors - self.mean) @ self.basis) @ self.words
        closeness -= self.half_norms
        nearest = closeness.argmax(axis=1)
        histogram = (np.bincount(nearest, minlength=WORDS) / len(nearest)).astype(np.float32)

        distances = np.float32([cv2.compareHist(histogram, s, cv2.HISTCMP_CHISQR_ALT) for s in self.support])
        scores = self.weights @ np.exp(-distances / 2)

        linear = balanced.reshape(-1, 3) @ self.matrix.T
        green = np.maximum(linear[:, 1], 1e-6)
        red, blue = linear[:, 0] / green, linear[:, 2] / green
        means = []
        for (red0, blue0), (rr, rb, bb), radius in self.ellipses:
            x, y = red - red0, blue - blue0
            inside = rr * x * x + 2 * rb * x * y + bb * y * y <= radius**2
            means.append((red[inside].mean(), blue[inside].mean()) if inside.any() else None)
        return light, scores, means
