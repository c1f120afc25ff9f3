import io
import shutil
import subprocess
import sys

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageFont

from scunwarp import ExternalToolError, InputError, MissingExtraError
from scunwarp.images import encode_image, load
from scunwarp.images.ocr import check_ocr_language, list_ocr_languages
from scunwarp.images.ocr.hocr import TextRun, parse_hocr
from scunwarp.images.ocr.preprocessing import prepare_page
from scunwarp.images.pdf import PdfPage, write_pdf

requires_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
requires_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")

PAGE_SIZE = (640, 360)
FONT = ImageFont.load_default(28)


def build_pdf(images, ocr_language="eng"):
    stream = io.BytesIO()
    write_pdf(stream, [PdfPage(encode_image(load(image), ".jpg")) for image in images], ocr_language=ocr_language)
    return stream.getvalue()


def render_lines(lines, background="white", foreground="black"):
    image = Image.new("RGB", PAGE_SIZE, background)
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((60, 50 + 60 * index), line, foreground, FONT)
    return image


def parse_line(fragments, plain_text):
    """Parse the hOCR of a page with one line of (text, left, right) fragments."""
    words = "".join(f'<b title="bbox {left} 50 {right} 80; x_wconf 90">{text}</b>' for text, left, right in fragments)
    left, right = min(fragment[1] for fragment in fragments), max(fragment[2] for fragment in fragments)
    line = f'<p class="ocr_line" title="bbox {left} 50 {right} 80; baseline 0 -6">{words}</p>'
    return parse_hocr(f'<div class="ocr_page" title="bbox 0 0 640 360">{line}</div>', plain_text)


def run_pdftotext(pdf):
    """Return the non-empty lines of each page, without directional marks."""
    text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
    pages = text.translate(dict.fromkeys(range(0x202A, 0x202F))).split("\f")[:-1]
    return [[line for line in page.splitlines() if line] for page in pages]


@requires_tesseract
@requires_pdftotext
def test_write_pdf_text_is_in_reading_order():
    lines = [["Harbour traffic", "Pier 12 opens before noon"], [], ["Ferries leave hourly", "Press </div> to close"]]
    images = [render_lines(lines[0]), render_lines(lines[1]), render_lines(lines[2], "navy", "white")]
    assert run_pdftotext(build_pdf(images)) == lines


@requires_tesseract
@requires_pdftotext
def test_write_pdf_recognizes_mixed_colors_under_uneven_lighting():
    lines = {"Harbour traffic": "white", "Ferries leave hourly": "black", "Delays": "#e05050", "Page seven": "#999"}
    image = render_lines([])
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 640, 100), "navy")
    for index, (line, color) in enumerate(lines.items()):
        draw.text((60, 35 + 85 * index), line, color, FONT)
    photo = (np.asarray(image) * np.linspace(0.5, 1, PAGE_SIZE[0])[:, None]).astype(np.uint8)
    assert run_pdftotext(build_pdf([photo])) == [list(lines)]


@requires_tesseract
@requires_pdftotext
def test_write_pdf_text_follows_columns():
    left_column = ["Ferries leave the pier", "every hour on Sunday", "and return at noon", "with cargo on board"]
    right_column = ["Trains reach the city", "before seven in summer", "but stop at midnight", "during the winter"]
    image, font = render_lines([]), ImageFont.load_default(20)
    for x, column in ((30, left_column), (360, right_column)):
        for index, line in enumerate(column):
            ImageDraw.Draw(image).text((x, 80 + 38 * index), line, "black", font)
    assert run_pdftotext(build_pdf([image])) == [left_column + right_column]


def test_prepare_page_erases_graphics_and_keeps_text():
    image = render_lines(["Harbour traffic by month", "Ferries leave hourly"])
    ImageDraw.Draw(image).rectangle((300, 200, 600, 340), outline="black", width=3)
    page = prepare_page(encode_image(load(image), ".jpg"))
    assert page[: len(page) // 2].min() < 50
    assert page[len(page) // 2 :].min() > 200


def test_parse_hocr_lays_rotated_line_along_its_box():
    word = '<b title="bbox 10 20 30 120; x_wconf 90">Latency</b>'
    line = f'<p class="ocr_line" title="bbox 10 20 30 120; textangle 90">{word}</p>'
    [run] = parse_hocr(f'<div class="ocr_page" title="bbox 0 0 640 360">{line}</div>', "Latency").runs
    assert run == TextRun("Latency", start=(30, 120), end=(30, 20), font_size=20)


def test_parse_hocr_keeps_right_to_left_words_apart():
    page_text = parse_line([("אב", 60, 90), ("גד12", 10, 50)], "אבגד12")
    assert [run.text for run in page_text.runs] == ["12דג", " ", "בא"]


@requires_tesseract
def test_write_pdf_text_is_invisible_and_covers_its_word():
    image = render_lines(["Harbour traffic", "Pier twelve opens before noon"])
    with (
        pypdfium2.PdfDocument(build_pdf([image])) as document,
        pypdfium2.PdfDocument(build_pdf([image], None)) as plain,
    ):
        page = document[0]
        np.testing.assert_array_equal(page.render().to_pil(), plain[0].render().to_pil())
        text_page = page.get_textpage()
        text_page.count_rects(*text_page.search("opens").get_next())
        left, bottom, right, top = np.array(text_page.get_rect(0)) * PAGE_SIZE[0] / page.get_width()
    expected_box = ImageDraw.Draw(image).textbbox((60 + FONT.getlength("Pier twelve "), 110), "opens", FONT)
    np.testing.assert_allclose([left, PAGE_SIZE[1] - top, right, PAGE_SIZE[1] - bottom], expected_box, atol=7)


@requires_pdftotext
@pytest.mark.parametrize(
    ("expected", "fragments"),
    [
        ("Паром уходит в 12", [("Паром", 50, 140), ("уходит", 150, 250), ("в", 290, 305), ("12", 307, 340)]),
        ("渡轮在𠮷中午", [("渡轮", 50, 110), ("在", 125, 140), ("𠮷", 135, 170), ("中午", 200, 230)]),
        ("항구의 선박", [("항", 50, 80), ("구의", 80, 140), ("선", 150, 180), ("박", 180, 210)]),
        ("בנמל יש ספינות", [("בנמל", 300, 380), ("יש", 240, 280), ("ספינות", 100, 225)]),
        ("जहाजों की आवाजाही", [("जहाजों", 50, 140), ("की", 185, 215), ("आवाजाही", 225, 340)]),
    ],
    ids=["Cyrillic", "Chinese", "Korean", "Hebrew", "Devanagari"],
)
def test_text_layer_extracts_as_one_line_in_any_script(expected, fragments, monkeypatch):
    """The fragments imitate Tesseract's: split inside words, with imprecise boxes. No language data is needed."""
    page_texts = (parse_line(fragments, expected) for _ in range(1))
    monkeypatch.setattr("scunwarp.images.pdf.writer.check_ocr_language", lambda _: None)
    monkeypatch.setattr("scunwarp.images.pdf.writer.recognize_pages", lambda *_: page_texts)
    assert run_pdftotext(build_pdf([render_lines([])])) == [[expected]]


@requires_tesseract
def test_list_ocr_languages_omits_orientation_model():
    languages = list_ocr_languages()
    assert "eng" in languages
    assert "osd" not in languages


@requires_tesseract
def test_check_ocr_language_names_missing_language_package():
    with pytest.raises(ExternalToolError, match=r"'xyz_old'; installed: .*eng.*apt install tesseract-ocr-xyz-old`"):
        check_ocr_language("eng+xyz_old")


def test_write_pdf_names_missing_engine_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(ExternalToolError, match="apt install tesseract-ocr"):
        write_pdf(tmp_path / "a.pdf", [PdfPage(tmp_path / "missing.jpg")], ocr_language="eng")


def test_check_ocr_language_names_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "fontTools", None)
    with pytest.raises(MissingExtraError, match=r"scunwarp\[ocr\]"):
        check_ocr_language("eng")


@pytest.mark.parametrize("ocr_language", ["", "eng,deu", "eng+", "--help"])
def test_check_ocr_language_rejects_malformed_codes(ocr_language):
    with pytest.raises(InputError, match=r"eng\+deu"):
        check_ocr_language(ocr_language)
