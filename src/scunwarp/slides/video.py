"""Video files -> upright RGB frames with square pixels, sampled at a fixed interval."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scunwarp._runtime.extras import require_extra
from scunwarp._runtime.limits import check_input_size
from scunwarp.errors import VideoError

if TYPE_CHECKING:
    import av
    from av.container import InputContainer
    from av.video.reformatter import VideoReformatter

    from scunwarp.images.conversion import Array

VIDEO_SUFFIXES = frozenset(
    ".3gp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv .y4m".split()  # noqa: SIM905
)
SAMPLE_INTERVAL_SECONDS = 0.5
_MIN_SAMPLE_COUNT = 12  # a short clip is sampled more densely, so that there are frames to fuse
_MAX_REPEATS = 4  # of a frame that a variable frame rate holds for many intervals
_REORDER_DEPTH = 8  # packets that are read ahead, to learn which frames will be sampled
_TRUNCATION_TOLERANCE_SECONDS = 1.0
_HDR_TRANSFERS = (16, 18)  # H.273 codes of PQ and HLG


def format_timestamp(seconds: float) -> str:
    """Format as M:SS, or as H:MM:SS from one hour."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


class VideoReader:
    """One video file.

    Attributes:
        path: The file.
        duration_seconds: As its header declares it; 0 if it declares none.

    Raises:
        MissingExtraError: PyAV is not installed.
        VideoError: The file cannot be opened, or has no video stream.
    """

    def __init__(self, path: Path) -> None:
        require_extra("video")
        self.path = path
        with self._open_container() as container:
            self.duration_seconds = _get_declared_duration(container)
        self._interval = min(SAMPLE_INTERVAL_SECONDS, self.duration_seconds / _MIN_SAMPLE_COUNT or math.inf)

    def read_samples(self) -> Generator[tuple[float, Array], None, None]:
        """Yield (seconds, H×W×3 uint8) for the frame that is on display at each multiple of the sample interval.

        Raises:
            VideoError: After the last decodable frame, if the file is truncated or damaged.
        """
        from av.video.reformatter import VideoReformatter

        with self._open_container() as container:
            stream, reformatter = _get_video_stream(container), VideoReformatter()
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            for seconds, frame, repeat_count in self._select_frames(container):
                pixels = _convert_frame(frame, reformatter, pixel_aspect)
                for index in range(min(repeat_count, _MAX_REPEATS)):
                    yield seconds + index * self._interval, pixels

    def _open_container(self) -> InputContainer:
        import av

        # PyAV 17, the last for Python 3.10, fails on a title that is not UTF-8. Later versions have no such option.
        options: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("17.") else {}
        try:
            # An absolute path, because FFmpeg reads a relative name with a colon as a protocol.
            container = av.open(str(self.path.absolute()), "r", **options)
        except av.FFmpegError as error:
            raise VideoError(
                f"Cannot open {self.path} as a video: {error.strerror}. An MP4 or MOV file that is truncated before "
                "its index cannot be decoded; copy the file again."
            ) from error
        if not container.streams.video or _get_video_stream(container).codec_context is None:
            container.close()
            raise VideoError(f"{self.path} has no decodable video stream. Pass a video, not an audio file.")
        return container

    def _get_sample_index(self, seconds: float) -> int:
        """Return the index of the first sample at or after `seconds`."""
        return math.ceil(seconds / self._interval - 1e-6)

    def _select_frames(self, container: InputContainer) -> Iterator[tuple[float, av.VideoFrame, int]]:
        """Yield the time of each sampled frame, the frame, and the number of samples for which it is on display."""
        decoder = _Decoder(container, self._get_sample_index)
        previous, previous_seconds = None, 0.0
        for seconds, frame in decoder.decode_frames():
            # A timestamp discontinuity, as in concatenated streams, makes the difference negative.
            repeat_count = abs(self._get_sample_index(seconds) - self._get_sample_index(previous_seconds))
            if previous is not None and repeat_count:
                yield previous_seconds, previous, repeat_count
            previous, previous_seconds = frame, seconds
        if previous is None:
            raise VideoError(f"{self.path} has no decodable frame. Check that the file is complete.")
        repeat_count = self._get_sample_index(decoder.end_seconds) - self._get_sample_index(previous_seconds)
        yield previous_seconds, previous, max(1, repeat_count)
        tolerance = min(_TRUNCATION_TOLERANCE_SECONDS, 2 * self._interval)
        if decoder.end_seconds < self.duration_seconds - tolerance:
            raise VideoError(
                f"{self.path} is truncated: it ends at {format_timestamp(previous_seconds)} of "
                f"{format_timestamp(self.duration_seconds)}, so later slides are missing. Copy the file again."
            )
        if decoder.damage_seconds is not None:
            raise VideoError(
                f"{self.path} is damaged or truncated at {format_timestamp(decoder.damage_seconds)}, so slides may "
                "be missing. Copy the file again."
            )


class _Decoder:
    """Decodes a container's video stream, skipping frames that are neither sampled nor referenced by others.

    Attributes:
        end_seconds: The end of the last packet read, of any stream.
        damage_seconds: The time of the first packet that could not be read or decoded, if any.
    """

    def __init__(self, container: InputContainer, get_sample_index: Callable[[float], int]) -> None:
        self._container, self._get_sample_index = container, get_sample_index
        self._stream = _get_video_stream(container)
        self._stream.codec_context.thread_type = "AUTO"
        self._origin_seconds = (container.start_time or 0) / 1e6
        self.end_seconds = 0.0
        self.damage_seconds: float | None = None

    def decode_frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield each decoded frame with its time, in presentation order."""
        import av

        context, seconds = self._stream.codec_context, 0.0
        frame_seconds = 1 / float(self._stream.guessed_rate or 25)
        for packet, is_sampled in self._read_packets():
            context.skip_frame = "DEFAULT" if is_sampled else "NONREF"
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                self._record_damage(seconds)
                continue
            for frame in frames:
                # A raw elementary stream has no timestamps.
                timestamp = self._to_seconds(frame.pts, self._stream.time_base)
                seconds = seconds + frame_seconds if timestamp is None else timestamp
                yield max(seconds, 0.0), frame

    def _read_packets(self) -> Iterator[tuple[av.Packet[Any] | None, bool]]:
        """Yield each video packet and whether its frame may be sampled, then None to flush the decoder."""
        import av

        queue: deque[av.Packet[Any]] = deque()
        recent_times: deque[float] = deque(maxlen=2 * _REORDER_DEPTH)

        def pop_packet() -> tuple[av.Packet[Any], bool]:
            packet = queue.popleft()
            if (seconds := self._get_packet_seconds(packet)) is None:
                return packet, True
            index = self._get_sample_index(seconds)
            return packet, not any(other > seconds and self._get_sample_index(other) == index for other in recent_times)

        try:
            for packet in self._container.demux():
                if (seconds := self._get_packet_seconds(packet)) is not None:
                    self.end_seconds = max(self.end_seconds, seconds + float((packet.duration or 0) * packet.time_base))
                if packet.stream_index != self._stream.index or not packet.size:
                    continue
                if packet.is_corrupt:
                    self._record_damage(seconds or self.end_seconds)
                queue.append(packet)
                if seconds is not None:
                    recent_times.append(seconds)
                if len(queue) > _REORDER_DEPTH:
                    yield pop_packet()
        except av.FFmpegError:
            self._record_damage(self.end_seconds)
        while queue:
            yield pop_packet()
        yield None, True

    def _get_packet_seconds(self, packet: av.Packet[Any]) -> float | None:
        return self._to_seconds(packet.pts, packet.time_base)

    def _to_seconds(self, timestamp: int | None, time_base: Any) -> float | None:
        return None if timestamp is None else float(timestamp * time_base) - self._origin_seconds

    def _record_damage(self, seconds: float) -> None:
        if self.damage_seconds is None:
            self.damage_seconds = seconds


def _get_video_stream(container: InputContainer) -> av.VideoStream:
    """Return the main video stream, which is not the cover art."""
    best = container.streams.best("video")
    return next((stream for stream in container.streams.video if stream is best), container.streams.video[0])


def _get_declared_duration(container: InputContainer) -> float:
    stream = _get_video_stream(container)
    if container.format.name == "avi" and stream.time_base:  # FFmpeg shortens the duration of a truncated AVI file
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # Matroska declares the time at which it ends, not its length.
    return max((container.duration or 0) - max(container.start_time or 0, 0), 0) / 1e6


def _convert_frame(frame: av.VideoFrame, reformatter: VideoReformatter, pixel_aspect: float) -> Array:
    """Return sRGB pixels as a player shows them. Non-square pixels are stretched, so that no detail is lost."""
    import numpy as np

    width, height = round(frame.width * max(pixel_aspect, 1)), round(frame.height / min(pixel_aspect, 1))
    check_input_size(width, height)
    pixels = reformatter.reformat(frame, width, height, "rgb24", interpolation="BICUBIC").to_ndarray()
    if frame.color_trc in _HDR_TRANSFERS:
        from scunwarp.images.hdr import tone_map_hdr

        pixels = tone_map_hdr(pixels, frame.color_primaries, frame.color_trc)
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
