"""Finding the homography when nobody knows it."""

from scunwarp.estimation.estimate import Estimate
from scunwarp.estimation.estimator import HomographyEstimator

__all__ = ["Estimate", "HomographyEstimator"]
