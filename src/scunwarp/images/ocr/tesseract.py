"""Text recognition with the Tesseract program. Images and results pass through pipes, never through files."""

import os
import re
import shutil
import subprocess
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree.ElementTree import ParseError

import cv2

from scunwarp._runtime.extras import require_extra
from scunwarp.errors import ExternalToolError, InputError
from scunwarp.images.ocr.hocr import PageText, parse_hocr
from scunwarp.images.ocr.preprocessing import prepare_page

_LANGUAGE_PATTERN = re.compile(r"\w[\w/-]*(\+\w[\w/-]*)*", re.ASCII)
_ORIENTATION_MODEL = "osd"  # listed as a language, but recognizes no text
_WINDOWS_DIRECTORY = r"C:\Program Files\Tesseract-OCR"  # the installer does not add it to PATH

_MAX_PROCESS_COUNT = 8

_AUTOMATIC_LAYOUT, _SINGLE_BLOCK_LAYOUT = "3", "6"  # page segmentation modes
_MIN_SINGLE_BLOCK_GAIN = 1.05  # automatic layout has the better reading order, so it wins a near tie
_TESSERACT_VARIABLES = {
    "tessedit_create_hocr": 1,
    "tessedit_create_txt": 1,
    "preserve_interword_spaces": 1,
    "user_defined_dpi": 200,  # sets the size of the thresholding window
    "thresholding_method": 2,  # Sauvola's; the default, a global threshold, loses gray text beside black text
    "thresholding_kfactor": 0.15,
}
_HOCR_PAGE_END = "\n  </div>\n"


def list_ocr_languages() -> list[str]:
    """List the languages that can be recognized on this machine.

    Returns:
        Tesseract language codes, such as "eng".

    Raises:
        MissingExtraError: If the `ocr` extra is not installed.
        ExternalToolError: If Tesseract is not installed.
    """
    require_extra("ocr")
    _, *languages = _run_tesseract(["--list-langs"]).splitlines()
    return [language.replace("\\", "/") for language in languages if language not in ("", _ORIENTATION_MODEL)]


def check_ocr_language(ocr_language: str) -> None:
    """Check that text in a language can be recognized, so that a job can fail before it starts.

    Args:
        ocr_language: Tesseract language codes joined by "+", such as "eng+deu".

    Raises:
        InputError: If `ocr_language` is malformed.
        MissingExtraError: If the `ocr` extra is not installed.
        ExternalToolError: If Tesseract or one of the languages is not installed.
    """
    if not _LANGUAGE_PATTERN.fullmatch(ocr_language):
        raise InputError(
            f'The OCR language must be Tesseract codes joined by "+", such as eng or eng+deu; got {ocr_language!r}.'
        )
    installed_languages = list_ocr_languages()
    missing_languages = [language for language in ocr_language.split("+") if language not in installed_languages]
    if missing_languages:
        packages = " ".join(f"tesseract-ocr-{re.sub('[_/]', '-', code.lower())}" for code in missing_languages)
        raise ExternalToolError(
            f"Tesseract has no data for the OCR language {'+'.join(missing_languages)!r}; "
            f"installed: {', '.join(installed_languages) or 'none'}. Codes have three letters, such as eng, deu or "
            f"chi_sim. Install it with `apt install {packages}` (Debian, Ubuntu), `brew install tesseract-lang` "
            "(macOS), or Tesseract's installer (Windows)."
        )


def recognize_pages(images: Sequence[Path | bytes], ocr_language: str) -> Generator[PageText, None, None]:
    """Yield the text of each image file in order, with one Tesseract process for each CPU core."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    executor = ThreadPoolExecutor(min(core_count, _MAX_PROCESS_COUNT))
    try:
        yield from executor.map(lambda image: _recognize_page(image, ocr_language), images)
    finally:
        executor.shutdown(cancel_futures=True)


def _recognize_page(image: Path | bytes, ocr_language: str) -> PageText:
    image_data = cv2.imencode(".pgm", prepare_page(image))[1].tobytes()
    # Automatic layout analysis finds columns, but it often drops large or sparse text, most of all in CJK and Arabic.
    automatic, single_block = (
        _recognize_with_layout(image_data, ocr_language, layout) for layout in (_AUTOMATIC_LAYOUT, _SINGLE_BLOCK_LAYOUT)
    )
    required_count = automatic.confident_character_count * _MIN_SINGLE_BLOCK_GAIN
    return single_block if single_block.confident_character_count > required_count else automatic


def _recognize_with_layout(image_data: bytes, ocr_language: str, layout: str) -> PageText:
    arguments = ["stdin", "stdout", "-l", ocr_language, "--psm", layout]
    for name, value in _TESSERACT_VARIABLES.items():
        arguments += ["-c", f"{name}={value}"]
    # Both formats go to stdout: the plain text follows the hOCR's page element.
    hocr, page_end, plain_text = _run_tesseract(arguments, image_data).partition(_HOCR_PAGE_END)
    try:
        return parse_hocr(f"{hocr}{page_end}</body></html>", plain_text)
    except ParseError as error:
        raise ExternalToolError(f"Cannot parse Tesseract's hOCR output: {error}. Install Tesseract 5.") from error


def _run_tesseract(arguments: list[str], input_data: bytes = b"") -> str:
    executable = shutil.which("tesseract") or shutil.which("tesseract", path=_WINDOWS_DIRECTORY)
    if executable is None:
        raise ExternalToolError(
            "OCR needs the `tesseract` program, which is not on PATH. Install it with `apt install tesseract-ocr` "
            "(Debian, Ubuntu), `brew install tesseract` (macOS), or "
            "`winget install UB-Mannheim.TesseractOCR` (Windows)."
        )
    environment = {**os.environ, "OMP_THREAD_LIMIT": "1"}  # its own threads slow it down when pages run in parallel
    try:
        process = subprocess.run([executable, *arguments], input=input_data, capture_output=True, env=environment)
    except OSError as error:
        raise ExternalToolError(f"Cannot run {executable}: {error.strerror}. Reinstall Tesseract.") from error
    if process.returncode:
        reason = " ".join(process.stderr.decode(errors="replace").split())
        raise ExternalToolError(f"Tesseract failed with exit status {process.returncode}: {reason}")
    return process.stdout.decode(errors="replace").replace("\r\n", "\n")
