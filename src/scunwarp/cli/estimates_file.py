"""Read `--estimates`: the JSON lines that `scunwarp estimate` prints, perhaps edited."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scunwarp._runtime.paths import expand_user, get_file_identity
from scunwarp.batch.screen_records import ScreenRecord
from scunwarp.cli.text_files import decode_text, read_limited_bytes
from scunwarp.errors import InputError

if TYPE_CHECKING:
    from scunwarp.batch.jobs import FrameScreens

MAX_FILE_BYTES = 2**28  # about 500,000 lines

_SEPARATOR = re.compile(r"(?:[\s,\[\]]|(?:#|//).*)*")  # so a JSON array and commented-out lines are valid too


def read_estimates(path: Path, sources: Iterable[Path]) -> dict[Path, FrameScreens]:
    """Return the screens that the file lists for each of `sources`. Lines for other existing files are ignored.

    Raises:
        InputError: A line is malformed, repeats a frame or names a missing file; or no line names one of `sources`.
    """
    text = decode_text(read_limited_bytes(path, "--estimates", MAX_FILE_BYTES))
    source_index = _SourceIndex(sources, path.parent)
    screens: dict[Path, FrameScreens] = defaultdict(dict)
    for offset, fields in _parse_json_values(text, path):
        try:
            file_name, frame_index, records = _parse_line(fields)
            for source in source_index.find_sources(file_name):
                if frame_index in screens[source]:
                    raise InputError(f'{file_name} is listed twice. Delete one line, or move a screen to "others".')
                screens[source][frame_index] = records
        except InputError as error:
            line_number = text.count("\n", 0, offset) + 1
            raise type(error)(f"--estimates {path}, line {line_number}: {error}") from error
    if not screens:
        raise InputError(f'--estimates {path} has no line whose "file" is one of the inputs.')
    return dict(screens)


class _SourceIndex:
    """Finds the inputs that a "file" value names."""

    def __init__(self, sources: Iterable[Path], estimates_directory: Path) -> None:
        self._estimates_directory = estimates_directory
        self._sources_by_identity = defaultdict(list)
        self._sources_by_name = defaultdict(list)
        for source in sources:
            self._sources_by_identity[get_file_identity(source)].append(source)
            self._sources_by_name[_split_path(source)[-1]].append(source)

    def find_sources(self, file_name: str) -> list[Path]:
        """Try the working directory, then the estimates' directory, then the trailing components of the inputs."""
        path = expand_user(file_name)
        existing_paths = list(filter(os.path.isfile, (path, self._estimates_directory / path)))
        if existing_paths:
            matches = (self._sources_by_identity.get(get_file_identity(existing)) for existing in existing_paths)
            return next(filter(None, matches), [])
        parts = _split_path(path)
        candidates = self._sources_by_name.get(parts[-1], [])
        sources = [source for source in candidates if _split_path(source.absolute())[-len(parts) :] == parts]
        if len(sources) != 1:
            problem = f"matches {len(sources)} inputs" if sources else "does not exist"
            raise InputError(f'"file" {file_name!r} {problem}. Correct the path, or delete the line.')
        return sources


def _split_path(path: Path) -> list[str]:
    """Return the components of `path` in composed Unicode form, which editors write and macOS may not."""
    return unicodedata.normalize("NFC", path.as_posix()).split("/")


def _parse_json_values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value with its offset. A value may span lines, as after an editor has reformatted it."""
    decoder, offset = json.JSONDecoder(), 0
    while (separator := _SEPARATOR.match(text, offset)) and (start := separator.end()) < len(text):
        try:
            value, offset = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"--estimates {path} is not valid JSON: {error}.") from error
        yield start, value


def _parse_line(fields: Any) -> tuple[str, int | None, list[ScreenRecord]]:
    if not isinstance(fields, dict) or not isinstance(fields.get("file"), str):
        raise InputError(f'Expected an object with the keys "file" and "corners"; got {json.dumps(fields)[:80]}.')
    frame_index, others = fields.get("frame"), fields.get("others") or []
    if frame_index is not None:
        if not re.fullmatch(r"\d{1,9}(\.0)?", str(frame_index)):
            raise InputError(f'"frame" must be an integer from 0; got {frame_index!r}.')
        frame_index = int(float(frame_index))
    if not (isinstance(others, list) and all(isinstance(other, dict) for other in others)):
        raise InputError(f'"others" must be a list of objects with the key "corners"; got {others!r}.')
    return fields["file"], frame_index, [ScreenRecord.from_json(screen) for screen in (fields, *others)]
