import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from scunwarp import ImageError
from scunwarp.images import load, load_frames
from tests.helpers.image_files import assert_blocks_match, encode_tiff
from tests.helpers.image_fixtures import encode_with_pillow, make_color_blocks, make_noise


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("channel_count", [2, 3, 4])
@pytest.mark.parametrize("planar_config", ["contig", "separate"])
@pytest.mark.parametrize("byte_order", "<>")
def test_load_decodes_every_tiff_layout(dtype, channel_count, planar_config, byte_order):
    array = make_noise((5, 7, channel_count), dtype)
    data = encode_tiff(
        array if planar_config == "contig" else array.transpose(2, 0, 1),
        photometric="minisblack" if channel_count == 2 else "rgb",
        extrasamples=None if channel_count == 3 else ["unassalpha"],
        planarconfig=planar_config,
        byteorder=byte_order,
    )
    np.testing.assert_array_equal(load(data).to_array(), array)


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (np.uint16([[0, 1000]]), {"photometric": "miniswhite"}, [[65535], [64535]]),
        (np.array([[False, True]]), {"photometric": "miniswhite"}, [[255], [0]]),
        (np.uint8([[5, 15]]), {"bitspersample": 4}, [[85], [255]]),
        (np.uint16([[2048, 4095]]), {"bitspersample": 12}, [[32776], [65535]]),
        (np.uint32([[2**31, 2**32 - 1]]), {}, [[32768], [65535]]),
        (np.uint8([[[10, 20, 30, 7]]]), {"photometric": "rgb", "extrasamples": ["unspecified"]}, [[10, 20, 30]]),
        (
            np.uint16([[[100, 200, 0, 13107], [0, 0, 0, 0]]]),
            {"photometric": "rgb", "extrasamples": ["assocalpha"]},
            [[500, 1000, 0, 13107], [0, 0, 0, 0]],
        ),
        (
            np.uint16([[[65535, 0, 0, 0, 32896]]]),
            {"photometric": "separated", "planarconfig": "contig", "extrasamples": ["unassalpha"]},
            [[0, 255, 255, 128]],
        ),
    ],
    ids=["inverted", "bilevel", "4-bit", "12-bit", "32-bit", "spot channel", "premultiplied", "16-bit CMYK with alpha"],
)
def test_load_normalizes_tiff_samples(samples, options, expected):
    if "bitspersample" in options:  # not every version of imagecodecs can pack bits, so declare them afterwards
        bit_depth = options["bitspersample"]
        bits = "".join(f"{value:0{bit_depth}b}" for value in samples[0])
        packed = int(bits, 2).to_bytes(len(bits) // 8, "big")
        header = encode_tiff(samples)[: -samples.nbytes]
        tag = b"\x02\x01\x03\0\x01\0\0\0"
        data = header.replace(tag + bytes([8 * samples.itemsize]), tag + bytes([bit_depth]))
        data += packed.ljust(samples.nbytes, b"\0")
    else:
        data = encode_tiff(samples, **options)
    assert load(data).to_array()[0].tolist() == expected


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("P", "tiff_lzw"), ("YCbCr", "raw"), ("YCbCr", "jpeg"), ("RGB", "jpeg"), ("LAB", "raw"), ("RGB", "packbits")],
)
def test_load_converts_tiff_color_spaces(mode, compression):
    image = Image.fromarray(make_color_blocks())
    if mode == "LAB":
        profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
        image = ImageCms.profileToProfile(image, *profiles, outputMode="LAB")
    image = image.quantize() if mode == "P" else image.convert(mode)
    data = encode_with_pillow(image, "TIFF", compression=compression, tiffinfo={274: 6}, dpi=(200, 100))
    picture = load(data)
    assert_blocks_match(picture.to_rgb8(), np.rot90(make_color_blocks(), -1))
    assert picture.dpi == (100, 200)


@pytest.mark.parametrize("compression", ["group3", "group4"])
def test_load_decodes_fax_compression(compression):
    bits = make_noise((30, 50)) > 200
    data = encode_with_pillow(bits, "TIFF", compression=compression)
    np.testing.assert_array_equal(load(data).to_array()[..., 0], bits * 255)


def encode_pages(pages, preview_index=None):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        for index, page in enumerate(pages):
            writer.write(page, photometric="rgb", compression="lzw", subfiletype=int(index == preview_index))
    return stream.getvalue()


def test_load_frames_yields_tiff_pages_without_previews():
    pages = [make_noise((4 + index, 5, 3), np.uint16, index) for index in range(3)]
    for frame, page in zip(load_frames(encode_pages(pages, preview_index=1)), pages[::2], strict=True):
        np.testing.assert_array_equal(frame.to_array(), page)


def test_load_frames_rejects_tiff_with_missing_pages():
    page = make_noise((4, 5, 3))
    with pytest.raises(ImageError, match="after page 1"):
        list(load_frames(encode_pages([page, page])[: len(encode_pages([page]))]))


def test_load_frames_rejects_tiff_with_only_preview():
    with pytest.raises(ImageError, match="only a preview"):
        list(load_frames(encode_pages([make_noise((4, 5, 3))], preview_index=0)))
