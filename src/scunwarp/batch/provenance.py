"""Record which input and options produced an output, so that a rerun skips only what it would reproduce.

Each input has one JSON file in a hidden directory beside its outputs, so concurrent workers need no lock. A record
contains digests only, and reveals no path when the outputs are shared.
"""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from scunwarp._runtime.files import write_atomically
from scunwarp.errors import ImageError, NotFoundError

RECORD_DIRECTORY_NAME = ".scunwarp"

_CHUNK_BYTES = 2**20
_DIGEST_LENGTH = 32


@dataclass(frozen=True)
class OutputRecord:
    """The provenance of one input's outputs. The two lists have one item for each output."""

    input_digest: str
    options_digest: str
    output_digests: list[str]
    confidences: list[float]


def hash_bytes(data: bytes) -> str:
    """Return the truncated SHA-256 digest of `data`, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]


def hash_json(value: object) -> str:
    """Return the digest of a JSON-serializable value."""
    return hash_bytes(json.dumps(value, sort_keys=True).encode())


def hash_file(path: Path) -> str:
    """Return the digest of a file's content, as `hash_bytes` would."""
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
    except OSError as error:
        error_class = NotFoundError if isinstance(error, FileNotFoundError) else ImageError
        raise error_class(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()[:_DIGEST_LENGTH]


def read_record(target: Path) -> OutputRecord | None:
    """Return the record for the first output `target`, or None if it is missing or damaged."""
    try:
        return OutputRecord(**json.loads(_get_record_path(target).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def write_record(target: Path, record: OutputRecord) -> None:
    """Store the record for the first output `target`."""
    write_atomically(_get_record_path(target), json.dumps(asdict(record)).encode())


def _get_record_path(target: Path) -> Path:
    return target.parent / RECORD_DIRECTORY_NAME / f"{hash_bytes(os.fsencode(target.name))}.json"
