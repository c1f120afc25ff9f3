"""Expand the files and directories on a command line to a list of images."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from scunwarp._runtime.paths import expand_user, get_file_identity, is_directory, list_directory
from scunwarp.errors import InputError, NotFoundError, ScunwarpError
from scunwarp.images import formats


@dataclass
class Inputs:
    """The result of `collect_inputs`.

    Attributes:
        images: Each image's path, mapped to its path relative to the directory that was given.
        directories: The directories that were listed.
        skipped: The files that are not images, and the directories that were not listed.
    """

    images: dict[Path, Path] = field(default_factory=dict)
    directories: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)


def collect_inputs(
    paths: Iterable[Path],
    *,
    recursive: bool = False,
    output_directory: Path | None = None,
    extra_suffixes: Collection[str] = (),
) -> Inputs:
    """Collect each image once: files in the order of `paths`, and the contents of a directory in natural order.

    Args:
        paths: Files and directories.
        recursive: List subdirectories too, except symbolic links.
        output_directory: A subdirectory to leave out.
        extra_suffixes: Lower-case suffixes of other files to accept, such as videos.

    Raises:
        NotFoundError: None of the files exists.
        InputError: None of the files is an image, or a directory cannot be listed.
    """
    inputs, seen_paths = Inputs(), set()
    output_identity = output_directory and get_file_identity(output_directory)

    def walk_directory(directory: Path) -> Iterator[Path]:
        inputs.directories.append(directory)
        for path in list_directory(directory):
            if not is_directory(path):
                yield path
            elif get_file_identity(path) != output_identity:
                yield from walk_directory(path) if recursive and not path.is_symlink() else [path]

    for root in map(expand_user, paths):
        for path in walk_directory(root) if is_directory(root) else [root]:
            if (canonical_path := get_canonical_path(path)) in seen_paths:
                continue
            seen_paths.add(canonical_path)
            if _is_image(path, extra_suffixes):
                inputs.images[path] = Path(path.name) if path == root else path.relative_to(root)
            else:
                inputs.skipped.append(path)
    if not any(map(os.path.exists, inputs.images)):
        raise _create_no_images_error(inputs, recursive)
    return inputs


def get_canonical_path(path: Path) -> Path:
    """Return `path` with its directory resolved. The file keeps its own name, even if it is a symbolic link."""
    return Path(os.path.realpath(path.parent), path.name)


def _is_image(path: Path, extra_suffixes: Collection[str]) -> bool:
    """Test the suffix, then the content. A damaged or unreadable file counts, so that its error is reported."""
    try:
        if path.exists() and not path.is_file():
            return False
        if path.suffix.lower() in (*formats.READABLE_FORMATS, *extra_suffixes):
            return True
        with path.open("rb") as file:
            detected_format = formats.detect_format(file.read(formats.SIGNATURE_LENGTH))
    except OSError:
        return True
    return detected_format not in (None, "TIFF")  # camera raw files have a TIFF signature


def _create_no_images_error(inputs: Inputs, recursive: bool) -> ScunwarpError:
    if inputs.images:
        return NotFoundError(f"No such file or directory: {next(iter(inputs.images))}. Check the path.")
    if not inputs.directories:
        return InputError(f"{inputs.skipped[0]} is not an image. {formats.SUPPORTED_FORMATS_MESSAGE}")
    has_subdirectories = not recursive and any(map(is_directory, inputs.skipped))
    remedy = "Add --recursive to read its subdirectories." if has_subdirectories else formats.SUPPORTED_FORMATS_MESSAGE
    return InputError(f"There are no images in {inputs.directories[0]}. {remedy}")
