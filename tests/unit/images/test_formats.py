import subprocess
import sys

import pytest

from scunwarp import InputError, LimitError
from scunwarp.images.formats import check_format_size, detect_format


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        (b"\0\0\0\x18ftypheix\0\0\0\0mif1heix", "HEIF"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "HEIF"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1avif", "AVIF"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", None),
        (b"II+\0\x08\0\0\0", "TIFF"),
        (b"BMW service intervals, 2024", None),
        (b"RIFF\0\0\0\0WAVEfmt ", None),
        (b"BM", None),
        (b"", None),
    ],
)
def test_detect_format_distinguishes_similar_signatures(prefix, expected):
    assert detect_format(prefix) == expected


@pytest.mark.parametrize(
    ("suffix", "max_side_length"),
    [(".webp", 16_383), (".avif", 16_384), (".JPG", 65_500), (".pdf", 65_500), (".png", 1_000_000)],
)
def test_check_format_size_rejects_only_sides_over_limit(suffix, max_side_length):
    check_format_size(suffix, (max_side_length, 1))
    with pytest.raises(LimitError, match=f"{max_side_length} pixels per side; got size=1×{max_side_length + 1}"):
        check_format_size(suffix, (1, max_side_length + 1))


def test_check_format_size_rejects_unknown_suffix():
    with pytest.raises(InputError, match=r"\.png.*'\.xyz'"):
        check_format_size(".xyz", (1, 1))


def test_header_and_pdf_functions_do_not_import_torch():
    imports = "from scunwarp.images import formats, pdf, read_capture_time"
    subprocess.run([sys.executable, "-c", f"import sys; {imports}; assert 'torch' not in sys.modules"], check=True)
