"""The choice among overlapping detections."""

import numpy as np
import pytest

from scunwarp.estimation.confidence import CONFIDENCE_COEFFICIENTS
from scunwarp.estimation.detection import Detection, suppress_overlapping_detections
from scunwarp.estimation.polish import Outline
from scunwarp.geometry import get_image_corners


def make_detection(left, top, width, height, confidence):
    outline = Outline(get_image_corners((width, height)) + np.array([left, top]), None, np.ones(4))
    return Detection(outline, CONFIDENCE_COEFFICIENTS._replace(elongation=float(width > 2 * height)), confidence)


CASES = {
    "windows": ([(0, 0, 160, 90, 0.9), (20, 20, 50, 40, 0.99), (90, 20, 50, 40, 0.99)], [0]),
    "title bar": ([(0, 0, 160, 90, 0.9), (0, 18, 160, 72, 0.99)], [0]),
    "low-confidence outer": ([(0, 0, 160, 90, 0.6), (0, 18, 160, 72, 0.99)], [1]),
    "low confidence in both": ([(0, 0, 160, 90, 0.35), (0, 0, 90, 90, 0.65)], [0]),
    "one of two screens": ([(0, 0, 330, 90, 0.35), (0, 0, 160, 90, 0.65)], [1]),
    "side by side": ([(0, 0, 330, 90, 0.9), (0, 0, 160, 90, 0.95), (170, 0, 160, 90, 0.99)], [2, 1]),
    "duplicate": ([(0, 0, 160, 90, 0.9), (1, 1, 159, 89, 0.99)], [1]),
    "improbable": ([(0, 0, 160, 90, 0.4)], []),
    "dim second screen": ([(0, 0, 160, 90, 0.4), (170, 0, 160, 90, 0.99)], [1, 0]),
}


@pytest.mark.parametrize(("boxes", "expected_indices"), CASES.values(), ids=CASES)
def test_suppress_overlapping_detections(boxes, expected_indices):
    detections = [make_detection(*box) for box in boxes]
    selected = suppress_overlapping_detections(detections)
    assert [id(detection) for detection in selected] == [id(detections[index]) for index in expected_indices]
