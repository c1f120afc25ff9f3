"""The time at which a photo was taken."""

from contextlib import suppress
from datetime import datetime

from scunwarp.errors import ScunwarpError
from scunwarp.images.decoders import read_frames
from scunwarp.images.streams import FileLike, open_stream


def read_capture_time(file: FileLike) -> datetime | None:
    """Read EXIF's DateTimeOriginal, with its subseconds and UTC offset, without decoding any pixels.

    Args:
        file: A path, the bytes of an image file, or a binary file object.

    Returns:
        The capture time, timezone-aware if the file states an offset and otherwise naive. None if the tag is absent
        or invalid, or if `file` is not a readable image.

    Examples:
        >>> from scunwarp.images import read_capture_time
        >>> read_capture_time("slide.png") is None
        True
    """
    try:
        with open_stream(file) as stream:
            exif = read_frames(stream)[0].metadata.exif
    except ScunwarpError:
        return None
    timestamp, subseconds, offset = (
        str(exif.get(name, "")).strip("\0 ")
        for name in ("DateTimeOriginal", "SubsecTimeOriginal", "OffsetTimeOriginal")
    )
    try:
        capture_time = datetime.strptime(timestamp, "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    with suppress(ValueError):
        capture_time = capture_time.replace(microsecond=datetime.strptime(subseconds[:6], "%f").microsecond)
    with suppress(ValueError):
        capture_time = capture_time.replace(tzinfo=datetime.strptime(offset, "%z").tzinfo)
    return capture_time
