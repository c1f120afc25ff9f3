import json
from pathlib import Path

import pytest

from scunwarp import InputError
from scunwarp.cli.estimates_file import read_estimates
from tests.helpers.workspace import create_files

CORNERS = [[0, 0], [9, 0], [9, 5], [0, 5]]
SOURCES = [Path("day1/é.jpg"), Path("day1/b.jpg"), Path("day2/b.jpg")]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create_files(*SOURCES, "other.jpg")


def format_line(file="day1/é.jpg", **fields):
    return json.dumps({"file": file, "corners": CORNERS, **fields}, ensure_ascii=False)


def read_text(text, encoding="utf-8", path=Path("screens.jsonl")):
    path.write_bytes(text.encode(encoding))
    return read_estimates(path, SOURCES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        format_line(),
        f"\r\n{format_line()}\r\n\r\n# {format_line('day1/b.jpg')}\r\n{format_line('other.jpg')}\r\n",
        json.dumps([json.loads(format_line())], indent=2),
        format_line("./day2/../day1/é.jpg"),
        format_line("é.jpg"),
        format_line("day1/e\u0301.jpg"),
        format_line(corners=[9, 5, 0, 0, 9, 0, 0, 5]),
    ],
)
def test_read_estimates_accepts_edited_files(text, encoding):
    [(source, screens)] = read_text(text, encoding).items()
    assert source == SOURCES[0]
    assert [record.corners for record in screens[None]] == [CORNERS]


def test_read_estimates_resolves_a_name_beside_the_file():
    assert list(read_text(format_line("b.jpg"), path=Path("day2/screens.jsonl"))) == [Path("day2/b.jpg")]


def test_read_estimates_keeps_frames_apart():
    assert read_text(f"{format_line(frame=0)}\n{format_line(frame=2.0)}")[SOURCES[0]].keys() == {0, 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line"),
        (format_line("other.jpg"), "no line"),
        (f"{format_line()}\n{format_line('day1/typo.jpg')}", "line 2: .*typo.jpg' does not exist"),
        (format_line("b.jpg"), "matches 2 inputs"),
        (f"{format_line()}\n\n{format_line()}", "line 3: .*twice"),
        (f"{format_line()}\n{format_line()[:-1]}", "not valid JSON.*line 2"),
        ('{"file": "day1/b.jpg"}', '"corners" is missing'),
        ('{"corners": []}', '"file"'),
        (format_line(corners=CORNERS[:3]), "four"),
        (format_line(corners=[*CORNERS[:3], [None, 1]]), "finite"),
        (format_line(frame=-1), '"frame"'),
        (format_line(others=[CORNERS]), '"others"'),
        (format_line(lens={"k": 1}), '"lens"'),
    ],
)
def test_read_estimates_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(text)
