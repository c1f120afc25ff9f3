"""Frames from Pillow images: a user's own, and those of the formats that Pillow decodes."""

from functools import partial

import numpy as np
from PIL import Image

from scunwarp._runtime.limits import check_input_size
from scunwarp.errors import ImageError
from scunwarp.images.color import convert_to_srgb
from scunwarp.images.decoders.frame import Frame, Samples
from scunwarp.images.metadata import Cicp, Metadata, compute_dpi, read_pillow_exif

_UINT16_MAX = 65535


def get_current_frame(image: Image.Image) -> Frame:
    """Return the current frame of an image in any mode."""
    if 0 in image.size:
        raise ImageError(f"`image` must not be empty; got a Pillow image of size {image.size}.")
    check_input_size(*image.size)
    image.load()  # before reading EXIF, because the TIFF plugin applies and removes the orientation here
    return Frame(image.size, read_metadata(image), partial(convert_to_samples, image))


def list_frames(image: Image.Image, metadata: Metadata) -> list[Frame]:
    """Return every frame of an opened image, each with `metadata`."""

    def decode(index: int) -> Samples:
        image.seek(index)
        check_input_size(*image.size)  # a GIF's frame can enlarge the canvas
        return convert_to_samples(image)

    check_input_size(*image.size)  # before counting, which parses every frame
    return [Frame(image.size, metadata, partial(decode, index)) for index in range(getattr(image, "n_frames", 1))]


def read_metadata(image: Image.Image) -> Metadata:
    """Return the metadata that Pillow's plugins put in `image.info`."""
    info = image.info
    dpi, profile, nclx = info.get("dpi"), info.get("icc_profile"), info.get("nclx_profile")
    is_srgb = "srgb" in info  # PNG's sRGB chunk overrides gAMA and cHRM
    return Metadata(
        exif=read_pillow_exif(image),
        dpi=compute_dpi(dpi[0], dpi[-1], unit_in_inches=1) if dpi and isinstance(dpi, tuple) else None,
        icc_profile=profile if isinstance(profile, bytes) else None,
        cicp=Cicp(nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None,
        gamma=None if is_srgb else info.get("gamma"),
        chromaticities=None if is_srgb else info.get("chromaticity"),
    )


def convert_to_samples(image: Image.Image) -> Samples:
    """Return the pixels of `image` as gray or RGB with optional alpha. CMYK and Lab are converted to sRGB."""
    image.load()
    if image.mode.startswith("I"):
        gray = convert_integers_to_uint16(np.asarray(image))
        transparent_value = image.info.get("transparency")
        if transparent_value is None:
            return gray
        return np.dstack([gray, (gray != transparent_value) * np.uint16(_UINT16_MAX)])
    if image.mode in ("CMYK", "LAB"):
        image = convert_to_srgb(image, image.info.get("icc_profile"))
    elif image.mode != "F":
        mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * image.has_transparency_data
        image = image if image.mode == mode else image.convert(mode)
    return np.asarray(image)


def convert_integers_to_uint16(samples: Samples) -> Samples:
    """Cast samples of a wider or signed integer type, which define no white level, if they fit in 16 bits."""
    minimum, maximum = samples.min(), samples.max()
    if minimum < 0 or maximum > _UINT16_MAX:
        raise ImageError(
            f"An integer `image` must have values in 0..{_UINT16_MAX}; got {minimum} to {maximum}. "
            "Convert it to 8 or 16 unsigned bits."
        )
    return samples.astype(np.uint16)
