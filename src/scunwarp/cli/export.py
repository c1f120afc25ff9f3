"""The `export` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from scunwarp._runtime.extras import require_extra
from scunwarp._runtime.files import write_atomically
from scunwarp._runtime.paths import expand_user
from scunwarp.cli import options
from scunwarp.cli.output import print_message
from scunwarp.errors import OutputError

FILENAMES = "upscale.onnx", "restorer.onnx", "tone.onnx"


def run_export(
    output: Annotated[Path, Option("--output", "-o", metavar="DIRECTORY", help="The directory for the models.")],
    overwrite: options.Overwrite = False,
    model: options.Model = "default",
    revision: options.Revision = None,
) -> None:
    """Export enlargement, the restorer and tone correction to ONNX, with dynamic sizes (needs the onnx extra).

    Example: scunwarp export -o models/
    """
    require_extra("onnx")
    paths = [expand_user(output) / filename for filename in FILENAMES]
    for path in paths:
        if path.exists() and not overwrite:
            raise OutputError(f"{path} already exists. Add --overwrite to replace it.")
    from scunwarp.export import export_models

    for path, exported in zip(paths, export_models(model, revision), strict=True):
        write_atomically(path, exported.SerializeToString())
        print_message(f"Wrote {path}")
