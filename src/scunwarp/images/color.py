"""Color spaces and ICC profiles.

A standard-dynamic-range color space that a file describes by code points, gamma or chromaticities is expressed as an
ICC profile. The pixel values then stay exact, and outputs carry the profile like an embedded one.
"""

import io
import struct
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scunwarp.images.metadata import Cicp, Metadata

Chromaticities = tuple[float, ...]  # x and y of white, red, green and blue

_D65 = (0.3127, 0.3290)
_ILLUMINANT_C = (0.310, 0.316)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
_SMPTE_C = (0.630, 0.340, 0.310, 0.595, 0.155, 0.070)

SRGB_CHROMATICITIES: Chromaticities = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
BT2020_PRIMARIES = 9
CHROMATICITIES_BY_PRIMARIES: dict[int, Chromaticities] = {  # ITU-T H.273, table 2
    1: SRGB_CHROMATICITIES,
    4: (*_ILLUMINANT_C, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (*_D65, *_SMPTE_C),
    7: (*_D65, *_SMPTE_C),
    8: (*_ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    BT2020_PRIMARIES: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
# H.273, table 3. Browsers display the video transfer functions (BT.709, BT.601, BT.2020) with the sRGB curve.
_EXPONENTS_BY_TRANSFER = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}

_ADOBE_RGB_CHROMATICITIES: Chromaticities = (*_D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060)
_ADOBE_RGB_EXPONENT = 563 / 256
_SRGB_NOMINAL_GAMMA = 1 / 2.2  # what PNG writers store for sRGB
_SRGB_LINEAR_SEGMENT_END = 0.04045
_GAMMA_TOLERANCE = 0.01
_CHROMATICITY_TOLERANCE = 0.002
_MIN_GAMMA, _MAX_GAMMA = 0.1, 10
_TONE_CURVE_LENGTH = 1024
_FIXED_CREATION_TIME = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)  # makes output files reproducible
_ICC_HEADER_LENGTH = 128
_ICC_TAG_ENTRY = struct.Struct(">4sII")


def decode_srgb(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert sRGB values in 0..1 to linear light."""
    return np.where(signal <= _SRGB_LINEAR_SEGMENT_END, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def resolve_profile(metadata: Metadata, *, is_gray: bool) -> bytes | None:
    """Return the ICC profile of standard-dynamic-range pixels, or None if they are sRGB."""
    profile = metadata.icc_profile
    if profile and profile[16:20] == (b"GRAY" if is_gray else b"RGB ") and _is_valid_profile(profile):
        return profile
    chromaticities, exponent = _get_declared_color_space(metadata)
    has_srgb_primaries = np.allclose(chromaticities, SRGB_CHROMATICITIES, rtol=0, atol=_CHROMATICITY_TOLERANCE)
    if exponent is None and (is_gray or has_srgb_primaries):
        return None
    try:
        return _build_profile(chromaticities, exponent, is_gray)
    except RuntimeError:  # degenerate chromaticities
        return None


def _is_valid_profile(profile: bytes) -> bool:
    """Whether the header is intact and the profile complete. Programs refuse an output that embeds another kind."""
    return profile[36:40] == b"acsp" and _ICC_HEADER_LENGTH < int.from_bytes(profile[:4], "big") <= len(profile)


def _get_declared_color_space(metadata: Metadata) -> tuple[Chromaticities, float | None]:
    """Return the chromaticities and the exponent from signal to linear light, which is None for the sRGB curve."""
    if metadata.is_adobe_rgb:
        return _ADOBE_RGB_CHROMATICITIES, _ADOBE_RGB_EXPONENT
    if metadata.cicp:
        chromaticities = CHROMATICITIES_BY_PRIMARIES.get(metadata.cicp.primaries, SRGB_CHROMATICITIES)
        return chromaticities, _EXPONENTS_BY_TRANSFER.get(metadata.cicp.transfer)
    gamma = metadata.gamma or _SRGB_NOMINAL_GAMMA
    is_power_curve = _MIN_GAMMA <= gamma <= _MAX_GAMMA and abs(gamma - _SRGB_NOMINAL_GAMMA) > _GAMMA_TOLERANCE
    chromaticities = metadata.chromaticities or ()
    is_plausible = len(chromaticities) == len(SRGB_CHROMATICITIES) and min(chromaticities[1::2]) > 0
    return chromaticities if is_plausible else SRGB_CHROMATICITIES, 1 / gamma if is_power_curve else None


@lru_cache(maxsize=8)
def _build_profile(chromaticities: Chromaticities, exponent: float | None, is_gray: bool) -> bytes:
    import imagecodecs

    srgb_curve = np.rint(decode_srgb(np.linspace(0, 1, _TONE_CURVE_LENGTH)) * 65535).astype(np.uint16)
    profile = imagecodecs.cms_profile(
        "gray" if is_gray else "rgb",
        whitepoint=chromaticities[:2],
        primaries=None if is_gray else chromaticities[2:],
        transferfunction=None if exponent else srgb_curve,
        gamma=exponent,
    )
    return profile[:24] + _FIXED_CREATION_TIME + profile[36:]


def read_profile_cicp(profile: bytes) -> Cicp | None:
    """Return the code points in the "cicp" tag of an ICC profile, by which version 4.4 declares HDR."""
    with suppress(struct.error):
        (tag_count,) = struct.unpack_from(">I", profile, _ICC_HEADER_LENGTH)
        tag_table = profile[_ICC_HEADER_LENGTH + 4 :][: tag_count * _ICC_TAG_ENTRY.size]
        for signature, offset, _ in _ICC_TAG_ENTRY.iter_unpack(tag_table):
            if signature == b"cicp":
                return Cicp(*struct.unpack_from("8xBBx?", profile, offset))
    return None


def convert_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Convert an 8-bit image to sRGB, with its alpha and no metadata. An absent or unusable `profile` is ignored."""
    from PIL import ImageCms

    color_mode = {"LA": "L", "RGBA": "RGB"}.get(image.mode, image.mode)
    try:
        source_profile = ImageCms.ImageCmsProfile(io.BytesIO(profile or b""))
        transform = ImageCms.buildTransform(source_profile, ImageCms.createProfile("sRGB"), color_mode, "RGB")
        result = transform.apply(image.convert(color_mode))
    except (OSError, ImageCms.PyCMSError):
        result = image.convert("RGB")
    if color_mode != image.mode:
        result.putalpha(image.getchannel("A"))
    result.info = {}
    return result
