"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_FILES_PANEL = "Files"
_MODEL_PANEL = "Weights and device"
_RAY_PANEL = "Ray (needs the ray extra)"

Inputs = Annotated[list[Path], Argument(metavar="INPUT", readable=False, help="Image files, or directories of them.")]
Output = Annotated[
    str,
    Option("--output", "-o", metavar="OUTPUT", help="An image file, a directory, or a .pdf with a page per screen."),
]
Size = Annotated[str | None, Option("--size", metavar="WxH", help="The output size in pixels.")]
Scale = Annotated[str | None, Option("--scale", metavar="S", help="The scale factor, such as 2 or 1.5.")]
OcrLanguage = Annotated[
    str | None,
    Option("--ocr", metavar="LANGUAGE", help="Make a .pdf searchable. A Tesseract code, such as eng or eng+deu."),
]

Format = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        help="For an output directory: png (default), jpg, webp, tif, avif or bmp.",
        rich_help_panel=_FILES_PANEL,
    ),
]
Recursive = Annotated[bool, Option("--recursive", "-r", help="Read subdirectories too.", rich_help_panel=_FILES_PANEL)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing outputs.", rich_help_panel=_FILES_PANEL)]

Model = Annotated[
    str,
    Option(
        "--model",
        metavar="NAME",
        help="The weights: a directory, a checkpoint file or a Hugging Face repository.",
        rich_help_panel=_MODEL_PANEL,
    ),
]
Finder = Annotated[
    str | None,
    Option("--finder", metavar="NAME", help="Take the screen finder from this model.", rich_help_panel=_MODEL_PANEL),
]
Revision = Annotated[
    str | None,
    Option("--revision", metavar="REF", help="The branch, tag or commit of --model.", rich_help_panel=_MODEL_PANEL),
]
Device = Annotated[
    str, Option("--device", metavar="NAME", help="auto, cpu, cuda or mps.", rich_help_panel=_MODEL_PANEL)
]

Ray = Annotated[
    bool, Option("--ray", help="Run on a private Ray instance on this machine.", rich_help_panel=_RAY_PANEL)
]
RayAddress = Annotated[
    str | None, Option("--ray-address", metavar="ADDRESS", help="Run on this Ray cluster.", rich_help_panel=_RAY_PANEL)
]
Workers = Annotated[
    int | None,
    Option(
        "--workers",
        metavar="N",
        min=1,
        help="The number of Ray workers. Default: one per GPU, else one per core.",
        rich_help_panel=_RAY_PANEL,
    ),
]
