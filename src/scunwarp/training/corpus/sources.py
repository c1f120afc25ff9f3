"""The Debian packages that the corpus is built from, and the files that are taken from each."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from scunwarp.errors import ExternalToolError
from scunwarp.training.corpus import Split

MIN_PASSAGE_LENGTH = 60


@dataclass(frozen=True)
class SplitSources:
    """The packages of one split. Each dictionary maps a package to a regular expression for the end of a file path."""

    manuals: tuple[str, ...]
    wallpapers: tuple[str, ...]
    scenes: dict[str, str]
    fonts: dict[str, str]
    size_fraction: float  # of the corpus's byte budget


SOURCES: dict[Split, SplitSources] = {
    "train": SplitSources(
        manuals=(
            "debian-edu-doc-en",
            "debian-handbook",
            "gimp-help-en",
            "gnome-user-docs",
            "gnucash-docs",
            "gnumeric-doc",
            "kicad-doc-en",
            "qtbase5-doc-html",
            "qtcreator-doc",
            "qtquickcontrols2-5-doc-html",
        ),
        wallpapers=("mate-backgrounds", "plasma-workspace-wallpapers", "lomiri-wallpapers-16.04", "ukui-wallpapers"),
        scenes={
            "gcompris-qt-data": r"(categorization|clickgame|details|erase|explore_(monuments|world_\w+))\.rcc",
            "opencv-doc": (
                r"(data/(aero1|apple|board|building|fruits|home|left|leuvenA|orange|stuff)|astra_color|handSrc"
                r"|Morphology_1_Tutorial_Original_Image|realsense|space_shuttle|studentsSample_input"
                r"|yolo|227943776_1|230501201_1)\.jpg"
            ),
            "scratch": r"Backgrounds/(Nature/|Outdoors/|Indoors/(chalkboard|clothing|hall|kitchen|the-movies)).*\.jpg",
            "tuxpaint-data": r"templates/.*\.jpg",
        },
        fonts={
            "fonts-cantarell": "Cantarell-(Regular|Bold)",
            "fonts-cmu": "cmun(rm|ss|ti|tt|sx)",
            "fonts-comic-neue": "ComicNeue-Bold",
            "fonts-crosextra-caladea": "Caladea-(Regular|Bold|Italic)",
            "fonts-crosextra-carlito": "Carlito-(Regular|Bold)",
            "fonts-dejavu-core": "DejaVu(Sans|Sans-Bold|SansMono|SansMono-Bold|Serif)",
            "fonts-firacode": "FiraCode-Regular",
            "fonts-hack": "Hack-Regular",
            "fonts-inconsolata": "Inconsolata",
            "fonts-inter": "Inter-(Regular|Medium|SemiBold|Bold|Light|Italic)",
            "fonts-jetbrains-mono": "JetBrainsMono-(Regular|Bold)",
            "fonts-lato": "Lato-Regular",
            "fonts-liberation2": "Liberation(Sans-(Regular|Bold|Italic)|Serif-(Regular|Bold|Italic)|Mono-Regular)",
            "fonts-noto-core": "Noto(Sans-(Regular|Bold)|Serif-Regular)",
            "fonts-open-sans": "OpenSans-(Regular|Semibold|Light|CondBold)",
            "fonts-quicksand": "Quicksand-Medium",
            "fonts-roboto-unhinted": "Roboto-(Regular|Medium|Bold|Light)|RobotoCondensed-Regular",
            "fonts-urw-base35": "NimbusSans-(Regular|Bold)|NimbusMonoPS-Regular|P052-Roman|URWGothic-Book",
            "fonts-wine": "tahoma|tahomabd",
        },
        size_fraction=0.9,
    ),
    "validation": SplitSources(
        manuals=("texstudio-doc", "wireshark-doc"),
        wallpapers=("lomiri-wallpapers-20.04",),
        scenes={
            "gcompris-qt-data": r"explore_farm_animals\.rcc",
            "opencv-doc": r"scenetext\d+\.jpg",
            "palapeli-data": r"collection/.*\.jpg",
            "scratch": r"Backgrounds/Sports/.*\.jpg",
        },
        fonts={"fonts-oxygen": "Oxygen.*", "fonts-paratype": "PT(S55|F55|M55)F"},
        size_fraction=0.1,
    ),
}
PROSE_PACKAGE = "debian-handbook"
ICON_PACKAGE = "tango-icon-theme"
# Only the browser renders with these, so they are not stored in the corpus.
BROWSER_FONT_PACKAGES = (
    "fonts-font-awesome",
    "fonts-material-design-icons-iconfont",
    "fonts-noto-color-emoji",
    "fonts-wqy-microhei",
)


def fetch_packages(package_directory: Path) -> None:
    """Unpack each missing package into `package_directory/<package>`, without installing it."""
    packages = {PROSE_PACKAGE, ICON_PACKAGE, *BROWSER_FONT_PACKAGES}
    for sources in SOURCES.values():
        packages.update(sources.manuals, sources.wallpapers, sources.scenes, sources.fonts)
    for package in sorted(packages):
        if (package_directory / package).exists():
            continue
        if subprocess.run(["apt-get", "download", package], cwd=package_directory, capture_output=True).returncode:
            raise ExternalToolError(f"`apt-get download {package}` failed. Run `apt-get update`, on Debian 12.")
        archive = next(package_directory.glob(f"{package}_*.deb"))
        subprocess.run(["dpkg-deb", "-x", archive, package_directory / "partial"], check=True, capture_output=True)
        (package_directory / "partial").rename(package_directory / package)
        archive.unlink()


def find_files(directory: Path, pattern: str) -> list[Path]:
    """Return the regular files under `directory` whose last path components match `pattern`."""
    expression = re.compile(f"/({pattern})$")
    matches = (path for path in directory.rglob("*") if expression.search(path.as_posix()))
    return sorted(path for path in matches if path.is_file() and not path.is_symlink())


def find_fonts(package_directory: Path, split: Split) -> list[Path]:
    """Return the font files of `split`."""
    return [
        path
        for package, pattern in SOURCES[split].fonts.items()
        for path in find_files(package_directory / package, rf"({pattern})\.[ot]tf")
    ]


def extract_paragraphs(package_directory: Path, language: str) -> list[str]:
    """Return the handbook's paragraphs in `language`, such as "en-US", with normalized whitespace."""
    return [" ".join(text.split()) for text in _extract_text(package_directory, language, ".//{*}div[@class='para']")]


def extract_listings(package_directory: Path) -> list[str]:
    """Return the handbook's code listings."""
    return list(_extract_text(package_directory, "en-US", ".//{*}pre"))


@cache
def _extract_text(package_directory: Path, language: str, xpath: str) -> tuple[str, ...]:
    paths = sorted((package_directory / PROSE_PACKAGE).glob(f"usr/share/doc/*/html/{language}/*.html"))
    texts = (
        "".join(element.itertext()).strip() for path in paths for element in ElementTree.parse(path).findall(xpath)
    )
    return tuple(text for text in texts if len(text) > MIN_PASSAGE_LENGTH)
