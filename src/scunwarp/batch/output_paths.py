"""Name the outputs, and check before any work that they can be written without overwriting an input."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from scunwarp._runtime.paths import expand_user, get_file_identity, is_directory
from scunwarp.batch.inputs import get_canonical_path
from scunwarp.errors import InputError, OutputError
from scunwarp.images import formats

OutputKind = Literal["directory", "pdf", "image"]

_PART_SUFFIX = re.compile(r"\.part\d+$", re.IGNORECASE)


def get_part_path(first_path: Path, index: int) -> Path:
    """Return the path of an input's output `index`: a.png, a.part2.png, a.part3.png and so on."""
    return first_path.with_stem(f"{first_path.stem}.part{index + 1}") if index else first_path


def resolve_output(text: str, *, single_input: bool = False) -> tuple[Path, OutputKind]:
    """Interpret the value of `--output`. For a single input, an unknown suffix is a file type, not a directory."""
    if not text:
        raise InputError("--output must be a file, a directory or a .pdf; got an empty string.")
    path = expand_user(text)
    suffix = path.suffix.lower()
    if text.endswith(("/", os.sep)) or is_directory(path):
        return path, "directory"
    if suffix == ".pdf":
        return path, "pdf"
    is_image = suffix in formats.READABLE_FORMATS or (single_input and suffix[1:2].isalpha())
    return path, "image" if is_image else "directory"


def check_output_file(path: Path, sources: Iterable[Path], *, overwrite: bool) -> None:
    """Raise `OutputError` if `path` is one of `sources`, exists without `overwrite`, or cannot be created."""
    check_inputs_preserved([path], sources)
    if os.path.lexists(path) and not overwrite:
        raise OutputError(f"{path} already exists. Choose another name, or add --overwrite.")
    _check_writable(path, Path(os.path.realpath(path)).parent)


def check_output_directory(path: Path, input_directories: Iterable[Path]) -> None:
    """Raise `OutputError` if `path` is one of `input_directories`, or files cannot be created in it."""
    if get_file_identity(path) in set(map(get_file_identity, input_directories)):
        raise OutputError(f"{path} contains the inputs, and a rerun would read the outputs. Choose another directory.")
    _check_writable(path, path.absolute())


def check_inputs_preserved(targets: Collection[Path], sources: Iterable[Path]) -> None:
    """Raise `OutputError` if a target or one of its parts is one of `sources`, under any name."""
    identities = {get_file_identity(path) for path in (*targets, *_find_existing_parts(targets))}
    for source in sources:
        if get_file_identity(source) in identities:
            raise OutputError(f"The output would overwrite the input {source}. Choose another name or directory.")


def assign_output_paths(relative_paths: dict[Path, Path], directory: Path, suffix: str) -> dict[Path, Path]:
    """Map each source to a path in `directory`. No two collide, even on a case-insensitive file system."""
    if len(set(relative_paths.values())) < len(relative_paths):  # equal names in two directories: mirror those
        canonical_paths = {source: get_canonical_path(source) for source in relative_paths}
        root = os.path.commonpath(canonical_paths.values())
        relative_paths = {source: path.relative_to(root) for source, path in canonical_paths.items()}
    stem_counts = Counter(_fold_name(str(path.with_suffix(""))) for path in relative_paths.values())
    targets, used_stems = {}, set()
    for source, path in relative_paths.items():
        stem = str(path.with_suffix(""))
        if stem_counts[_fold_name(stem)] > 1:  # a.jpg and a.png give a.jpg.png and a.png.png
            stem = str(path)
        while _fold_name(stem) in used_stems or _PART_SUFFIX.search(stem):
            stem += "_"
        used_stems.add(_fold_name(stem))
        targets[source] = directory / f"{stem}{suffix}"
    return targets


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def _find_existing_parts(targets: Iterable[Path]) -> Iterator[Path]:
    names_by_directory = defaultdict(set)
    for target in targets:
        names_by_directory[target.parent].add(_fold_name(target.name))
    for directory, names in names_by_directory.items():
        with suppress(OSError):  # the directory need not exist yet
            for path in directory.iterdir():
                first_stem, part_count = _PART_SUFFIX.subn("", path.stem)
                if part_count and _fold_name(first_stem + path.suffix) in names:
                    yield path


def _check_writable(path: Path, directory: Path) -> None:
    existing_ancestor = next(
        (parent for parent in (directory, *directory.parents) if os.path.lexists(parent)), directory
    )
    if not is_directory(existing_ancestor):
        raise OutputError(f"Cannot write {path}: {existing_ancestor} is not a directory.")
    if not os.access(existing_ancestor, os.W_OK | os.X_OK):
        raise OutputError(f"Cannot write {path}: the directory {existing_ancestor} is not writable.")
