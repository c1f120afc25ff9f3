"""The training corpus: one zip file of images, fonts and text that needs no network once it is built."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from scunwarp.errors import InputError

Split = Literal["train", "validation"]

NATIVE_SCALE = 4  # resolution of a `native-high` image relative to its `native-low` image


@dataclass(frozen=True)
class Corpus:
    """One split of a corpus file, whose members are named `<split>/<kind>/<name>`.

    The image kinds are:

    - `screenshots`: lossless, from application manuals.
    - `pages`: lossless, rendered by a browser.
    - `native-low` and `native-high`: the same pages in the same order, rendered at 1× and at `NATIVE_SCALE`.
    - `photos`: photographs without visible compression artifacts, usable as super-resolution targets.
    - `scenes`: a larger variety of small, compressed photographs.

    The other kinds are `fonts` and `text`.
    """

    path: Path
    split: Split

    def read_files(self, kind: str) -> Iterator[bytes]:
        """Yield the contents of each member of `kind`, in archive order."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                for name in archive.namelist():
                    if name.startswith(f"{self.split}/{kind}/"):
                        yield archive.read(name)
        except zipfile.BadZipFile as error:
            raise InputError(f"{self.path} is not a corpus. Build one with `scunwarp train corpus`.") from error

    def read_images(self, kind: str) -> Iterator[np.ndarray]:
        """Yield each image of `kind` as an H×W×3 uint8 array."""
        return (np.asarray(Image.open(io.BytesIO(data)).convert("RGB")) for data in self.read_files(kind))

    def read_lines(self) -> list[str]:
        """Return lines of prose and code for the text renderer."""
        return [line for data in self.read_files("text") for line in data.decode().splitlines()]
