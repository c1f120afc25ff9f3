import pytest

from scunwarp import GeometryError
from scunwarp.cli.parsing import parse_aspect, parse_corners, parse_scale, parse_size


@pytest.mark.parametrize(
    "text",
    [
        "-1.5,2,90,0,95,60,0,50",
        "-1.5 2 90 0 95 60 0 50",
        "95,60 -1.5,2 0,50 90,0",
        "95, 60  -1.5, 2  0, 50  90, 0",
        "-1.5 2, 90 0, 95 60, 0 50",
        "-1.5,2\n90,0\n95,60\n0,50\n",
        "[(-1.5, 2), (90, 0), (0, 50), (95, 60)]",
        "(-1.5, 2) (90, 0) (0, 50) (95, 60)",
        "-1.5,2; 90,0; 95,60; 0,50",
        "-1,5;2;90;0;95;60;0;50",
    ],
)
def test_parse_corners_accepts_common_notations(text):
    assert parse_corners(text).tolist() == [[-1.5, 2], [90, 0], [95, 60], [0, 50]]


@pytest.mark.parametrize(
    ("parse", "texts", "expected"),
    [
        (parse_size, ["640x480", "640X480", "640 × 480", "640,480"], (640, 480)),
        (parse_scale, ["1.5", "1,5", "1.500", "1.5x", "×1.5", "150%", "150 %"], 1.5),
        (parse_aspect, ["16:10", "16/10", "1920x1200", "1.6", "1,6", "1.6 : 1"], 1.6),
    ],
)
def test_parse_option_accepts_common_notations(parse, texts, expected):
    assert [parse(text) for text in texts] == [expected] * len(texts)


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((parse_size, text) for text in ("640", "0x480", "-640x480", "6.4x4", "1,920", "9" * 5000 + "x1")),
        *((parse_scale, text) for text in ("0", "-2", "nan", "inf", "", "two", "1,200", "2x3")),
        *((parse_aspect, text) for text in ("16:0", "16:", "-4:3", "wide", "4:3:2")),
        *((parse_corners, text) for text in ("1,2,3,4,5,6", "", "0,0,9,0,9,9,0,nine", "0,0,9,,0,9,9,0,9")),
        (parse_corners, "[[0, 90, 95, 0], [2, 0, 60, 50]]"),
    ],
    ids=lambda value: getattr(value, "__name__", None) or value[:20],
)
def test_parse_option_rejects_invalid_or_ambiguous_text(parse, text):
    with pytest.raises(GeometryError):
        parse(text)
