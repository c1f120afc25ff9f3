"""A screen as `scunwarp estimate` prints it and `--estimates` reads it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from scunwarp.errors import GeometryError, InputError
from scunwarp.geometry import Homography, Lens, Size, get_image_corners, order_corners, to_finite_array, validate_size
from scunwarp.geometry.quadrilateral import to_corner_array

if TYPE_CHECKING:
    from scunwarp.estimation import Estimate
    from scunwarp.images import Picture

_DECIMAL_COUNT = 3
_EDIT_TOLERANCE = 0.002  # pixels; above the error of rounding to _DECIMAL_COUNT digits
_KINDS = ("screen", "content", "flat")


@dataclass(frozen=True)
class ScreenRecord:
    """The JSON-serializable fields of an `Estimate`. Only `corners` is required."""

    corners: list[list[float]]
    kind: Literal["screen", "content", "flat"] = "screen"
    confidence: float = 1.0
    size: Size | None = None
    homography: list[list[float]] | None = None
    photo_size: Size | None = None
    lens: Lens | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> ScreenRecord:
        """Validate the fields of one screen.

        If `corners` no longer agree with `homography` and `size`, the user has edited them. The fields that were
        derived from the old corners are then dropped.
        """
        if "corners" not in fields:
            raise InputError(f'The key "corners" is missing; got {list(fields)}.')
        corners = to_corner_array(fields["corners"])
        record = cls(
            order_corners(corners).tolist(),
            photo_size=validate_size(fields["photo_size"]) if fields.get("photo_size") else None,
            lens=_parse_lens(fields["lens"]) if fields.get("lens") else None,
        )
        if not (fields.get("homography") and fields.get("size")):
            return record
        homography, size = Homography(fields["homography"]), validate_size(fields["size"])
        exact_corners = homography.inverse(get_image_corners(size))
        if not np.allclose(corners, exact_corners, rtol=0, atol=_EDIT_TOLERANCE):
            return record
        kind, confidence = fields.get("kind", "screen"), fields.get("confidence", 1.0)
        if kind not in _KINDS:
            raise InputError(f'"kind" must be one of {", ".join(_KINDS)}; got {kind!r}.')
        if not (isinstance(confidence, int | float) and 0 <= confidence <= 1):
            raise InputError(f'"confidence" must be a number from 0 to 1; got {confidence!r}.')
        return replace(
            record,
            corners=exact_corners.tolist(),
            kind=kind,
            confidence=confidence,
            size=size,
            homography=homography.matrix.tolist(),
        )

    def to_estimate(self, picture: Picture) -> Estimate:
        """Return this screen as an estimate for `picture`."""
        from scunwarp.estimation import Estimate

        corners, photo_size = np.array(self.corners), self.photo_size or picture.size
        if self.homography is None or self.size is None:
            return Estimate.from_corners(corners, photo_size, picture.focal, lens=self.lens)
        homography = Homography(self.homography)
        return Estimate(homography, self.size, corners, self.confidence, self.kind, photo_size, self.lens)


def format_estimate(estimate: Estimate) -> dict[str, Any]:
    """Return the JSON fields of `estimate`, which `ScreenRecord.from_json` reads back."""
    return {
        "kind": estimate.kind,
        "confidence": round(float(estimate.confidence), _DECIMAL_COUNT),
        "corners": np.round(estimate.corners, _DECIMAL_COUNT).tolist(),
        "size": [int(side) for side in estimate.size],
        "homography": estimate.homography.matrix.tolist(),
        "photo_size": [int(side) for side in estimate.photo_size],
        "lens": estimate.lens and asdict(estimate.lens),
    }


def _parse_lens(fields: Any) -> Lens:
    message = f'"lens" must be null, or have a "centre", a "radius" above zero and "k"; got {fields!r}.'
    try:
        x, y, radius, k = to_finite_array([*fields["centre"], fields["radius"], fields["k"]], "lens").tolist()
    except (KeyError, TypeError, ValueError) as error:
        raise GeometryError(message) from error
    if radius <= 0:
        raise GeometryError(message)
    return Lens((x, y), radius, k)
