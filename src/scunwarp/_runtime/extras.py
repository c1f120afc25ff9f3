"""Optional dependencies."""

from importlib.util import find_spec

from scunwarp.errors import MissingExtraError

_EXTRAS = {
    "corpus": ("fontTools", "Building the training corpus"),
    "heic": ("pillow_heif", "Reading HEIC"),
    "ocr": ("fontTools", "OCR"),
    "onnx": ("onnx", "ONNX export"),
    "ray": ("ray", "Running on Ray"),
    "video": ("av", "Reading a video"),
    "web": ("fastapi", "The web page"),
}


def require_extra(extra: str) -> None:
    """Raise `MissingExtraError`, with the install command, unless `scunwarp[extra]` is installed."""
    module, purpose = _EXTRAS[extra]
    if find_spec(module) is None:
        raise MissingExtraError(
            f'{purpose} needs the "{extra}" extra. Install it with: pip install "scunwarp[{extra}]"', name=module
        )
