from pathlib import Path

import pytest

from scunwarp import InputError, NotFoundError
from scunwarp.batch.inputs import collect_inputs
from tests.helpers.image_fixtures import encode_with_pillow, make_color_blocks
from tests.helpers.workspace import create_files


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def collect_names(*paths, **options):
    return [path.as_posix() for path in collect_inputs(map(Path, paths), **options).images]


def test_collect_inputs_sorts_directories_and_keeps_the_order_of_files():
    names = ["in/IMG_2.JPG", "in/img_9.jpg", "in/IMG_10.HEIC"]
    create_files(*names)
    assert collect_names("in") == names
    assert collect_names(names[2], "in", "in/../in/img_9.jpg") == [names[2], *names[:2]]


def test_collect_inputs_detects_images_by_suffix_or_content():
    create_files("in/broken.jpg", "in/notes.txt", "in/._a.jpg", "in/directory.jpg/c.png")
    create_files("in/download", content=encode_with_pillow(make_color_blocks(), "JPEG"))
    create_files("in/raw.dng", content=encode_with_pillow(make_color_blocks(), "TIFF"))
    create_files("in/live.mov", content=b"\0\0\0\x14ftypqt  ")
    assert collect_names("in") == ["in/broken.jpg", "in/download"]
    assert collect_names("in/notes.txt", "in/broken.jpg", "absent.jpg") == ["in/broken.jpg", "absent.jpg"]
    assert "in/live.mov" in collect_names("in", extra_suffixes=[".mov"])


def test_collect_inputs_recurses_except_into_links_and_the_output():
    create_files("in/day/a.png", "in/out/a.png")
    Path("in/loop").symlink_to(".")
    inputs = collect_inputs([Path("in")], recursive=True, output_directory=Path("in/out"))
    assert inputs.images == {Path("in/day/a.png"): Path("day/a.png")}
    assert inputs.skipped == [Path("in/loop")]


@pytest.mark.parametrize(
    ("path", "error_class", "cause"),
    [
        ("in", InputError, "--recursive"),
        ("notes.txt", InputError, "not an image"),
        ("~absent", NotFoundError, "~absent"),
        ("n" * 300 + ".jpg", NotFoundError, "nnn"),
    ],
)
def test_collect_inputs_says_why_it_found_nothing(path, error_class, cause):
    create_files("in/day1/a.jpg", "notes.txt")
    with pytest.raises(error_class, match=cause):
        collect_names(path)
