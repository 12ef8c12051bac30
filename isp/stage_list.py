"""The stages of the pipeline, in their order. All else that names a stage is derived from this list."""

from isp.awb.estimators import Estimate
from isp.awb.gray_world import GrayWorld
from isp.awb.lights import Gains
from isp.awb.recall import Recall
from isp.awb.refine import Refine
from isp.awb.segment import Chromaticity, Segment
from isp.recognition.chi2 import ChiSquared
from isp.recognition.normalise import Normalise
from isp.recognition.svm import Svm
from isp.recognition.word_looks import MeasureWords
from isp.recognition.words import BagsOfWords
from isp.stage import Stage
from isp.stages.balance import Balance
from isp.stages.defects import Defects
from isp.stages.demosaic import Demosaic
from isp.stages.downscale import Downscale
from isp.stages.exposure import Exposure
from isp.stages.gamma import Gamma
from isp.stages.kelvin import Kelvin
from isp.stages.levels import DeriveLevels
from isp.stages.matrix import ColourMatrix
from isp.stages.offset import Offset
from isp.stages.raw_statistics import MeasureRaw
from isp.stages.shading import LensShading
from isp.stages.tone import Tone

STAGES: tuple[type[Stage], ...] = (
    MeasureRaw,
    DeriveLevels,
    Offset,
    Defects,
    Demosaic,
    Downscale,
    LensShading,
    GrayWorld,
    Normalise,
    BagsOfWords,
    MeasureWords,
    ChiSquared,
    Svm,
    Estimate,
    Recall,
    Chromaticity,
    Segment,
    Refine,
    Gains,
    Kelvin,
    Balance,
    Exposure,
    ColourMatrix,
    Tone,
    Gamma,
)
