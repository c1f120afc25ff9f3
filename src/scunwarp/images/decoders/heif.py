"""HEIF decoding, with the `heic` extra."""

from functools import partial
from typing import IO, Any

import numpy as np

from scunwarp._runtime.extras import require_extra
from scunwarp.images.decoders.frame import Frame, Samples
from scunwarp.images.decoders.samples import expand_bit_depth, unpremultiply_alpha
from scunwarp.images.metadata import Cicp, Metadata, compute_dpi, parse_exif


def read_frames(stream: IO[bytes]) -> list[Frame]:
    """Return the primary image and any independent ones, without stereo views and alternative renditions."""
    require_extra("heic")
    import pillow_heif

    heif_file = pillow_heif.open_heif(stream, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    redundant_indices = set()
    for group in heif_file.info.get("entity_groups", []):
        if group["type"] == "ster" or (group["type"] == "altr" and heif_file.primary_index in group["images"]):
            redundant_indices.update(group["images"])
    return [
        Frame(image.size, _read_metadata(image.info), partial(_decode_pixels, image))
        for index, image in enumerate(heif_file)
        if index == heif_file.primary_index or index not in redundant_indices
    ]


def _read_metadata(info: dict[str, Any]) -> Metadata:
    exif = parse_exif(info.get("exif"))
    exif.pop("Orientation", None)  # libheif applies the container's rotation, which EXIF only repeats
    pixel_width, pixel_height = info.get("pixel_aspect_ratio", (1, 1))
    nclx = info.get("nclx_profile")
    return Metadata(
        exif=exif,
        dpi=compute_dpi(pixel_height, pixel_width, None),
        icc_profile=info.get("icc_profile"),
        cicp=Cicp(nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None,
    )


def _decode_pixels(image: Any) -> Samples:
    padded_rows = np.asarray(image)
    samples = expand_bit_depth(padded_rows[:, : image.size[0]], image.info["bit_depth"])
    return unpremultiply_alpha(samples) if image.premultiplied_alpha else samples
