"""Checked by mypy: the result of each public method has the type of its input image."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from typing_extensions import assert_type

from scunwarp import Estimate, Unwarper
from scunwarp.images import Picture


def check_unwarper(unwarper: Unwarper, array: NDArray[np.uint8], tensor: Tensor, picture: Picture) -> None:
    assert_type(unwarper.unwarp("photo.jpg"), Image.Image)
    assert_type(unwarper.unwarp(Path("photo.jpg")), Image.Image)
    assert_type(unwarper.unwarp(array), NDArray[np.uint8])
    assert_type(unwarper.unwarp(picture), Picture)
    assert_type(unwarper.unwarp_all(tensor), list[Tensor])
    assert_type(unwarper.unwarp_burst([array, array]), NDArray[np.uint8])
    assert_type(unwarper.warp(tensor, np.eye(3)), Tensor)
    assert_type(unwarper.upscale(array, 2), NDArray[np.uint8])
    assert_type(unwarper.remap(b"", array, array), Image.Image)
    assert_type(unwarper.encode(tensor).upscale(2), Tensor)
    assert_type(unwarper.encode("photo.jpg").warp(np.eye(3)), Image.Image)
    assert_type(unwarper.estimator.estimate(array), Estimate)
