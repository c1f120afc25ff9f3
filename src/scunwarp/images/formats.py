"""The supported file formats: suffixes, detection and size limits. Importing this module is cheap."""

from importlib import import_module

from scunwarp.errors import InputError, LimitError

READABLE_FORMATS = {
    ".apng": "PNG",
    ".avif": "AVIF",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".heic": "HEIF",
    ".heif": "HEIF",
    ".hif": "HEIF",
    ".jfif": "JPEG",
    ".jpe": "JPEG",
    ".jpeg": "JPEG",
    ".jpg": "JPEG",
    ".mpo": "JPEG",
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}
WRITABLE_FORMATS = {
    suffix: READABLE_FORMATS[suffix] for suffix in (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".avif", ".bmp")
}

SUPPORTED_FORMATS_MESSAGE = "Give a JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC image."

SIGNATURE_LENGTH = 64  # the number of leading bytes that `detect_format` needs
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

MAX_SIDE_LENGTHS = {"AVIF": 16_384, "JPEG": 65_500, "PDF": 65_500, "PNG": 1_000_000, "WEBP": 16_383}

_PILLOW_PLUGINS = {"JPEG": "Jpeg", "PNG": "Png", "WEBP": "WebP", "GIF": "Gif", "TIFF": "Tiff", "BMP": "Bmp"}
_BMP_FILE_HEADER_LENGTH = 14
_AVIF_BRANDS = {b"avif", b"avis"}
_HEIF_BRANDS = {b"heic", b"heim", b"heis", b"heix", b"hevc", b"hevm", b"hevs", b"hevx", b"mif1", b"msf1"}


def detect_format(prefix: bytes) -> str | None:
    """Return the name of the format of a file that starts with `prefix`, or None if it is not supported."""
    if prefix[4:8] == b"ftyp":  # Pillow has no HEIF plugin, and takes any file of the "mif1" brand for AVIF
        box_end = min(int.from_bytes(prefix[:4], "big"), len(prefix))
        if any(prefix[offset : offset + 4] in _AVIF_BRANDS for offset in range(8, box_end, 4)):
            return "AVIF"
        return "HEIF" if prefix[8:12] in _HEIF_BRANDS else None
    for format_name, plugin_name in _PILLOW_PLUGINS.items():
        import_module(f"PIL.{plugin_name}ImagePlugin")  # registers the format's signature check
        if _is_accepted_by_pillow(format_name, prefix):
            # Text files can start with "BM" too, so the bitmap header must follow.
            is_confirmed = format_name != "BMP" or _is_accepted_by_pillow("DIB", prefix[_BMP_FILE_HEADER_LENGTH:])
            return format_name if is_confirmed else None
    return None


def _is_accepted_by_pillow(format_name: str, prefix: bytes) -> bool:
    from PIL import Image

    _, accept = Image.OPEN[format_name]
    return bool(accept and accept(prefix.ljust(SIGNATURE_LENGTH)))


def get_output_format(suffix: str) -> str:
    """Return the name of the format that `suffix` selects, or raise `InputError` if it is not writable."""
    if suffix.lower() not in WRITABLE_FORMATS:
        raise InputError(f"The output's `suffix` must be one of {', '.join(WRITABLE_FORMATS)}; got {suffix!r}.")
    return WRITABLE_FORMATS[suffix.lower()]


def check_format_size(suffix: str, size: tuple[int, int]) -> None:
    """Raise `LimitError` if the format that `suffix` selects (".pdf" included) cannot store `size` pixels."""
    format_name = "PDF" if suffix.lower() == ".pdf" else get_output_format(suffix)
    max_side_length = MAX_SIDE_LENGTHS.get(format_name)
    if max_side_length is not None and max(size) > max_side_length:
        alternatives = "TIFF" if max(size) > MAX_SIDE_LENGTHS["PNG"] else "PNG or TIFF"
        raise LimitError(
            f"{format_name} stores at most {max_side_length} pixels per side; got size={size[0]}×{size[1]}. "
            f"Reduce the size, or save as {alternatives}."
        )
