"""What simulated screens show: slides, terminals, desktops, document viewers, videos and phone apps."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from scunwarp.training.finder.textures import Color, TextureGenerator

ScreenType = Literal["projection", "monitor", "phone"]
Rectangle = tuple[int, int, int, int]  # left, top, right, bottom
Size = tuple[int, int]

_SIZES: dict[ScreenType, Size] = {"projection": (400, 280), "monitor": (432, 280), "phone": (208, 384)}
_LAYOUTS = ("slide", "terminal", "desktop", "viewer", "video", "graphics", "screenshots", "pages", "details", "photos")
_LAYOUT_WEIGHTS: dict[ScreenType, tuple[float, ...]] = {
    "projection": (11, 1.2, 2, 2.5, 0.5, 0.2, 1.5, 1.5, 0.5, 0.5),
    "monitor": (2, 3.5, 3, 1, 1.5, 1.5, 2.5, 2, 2, 1.5),
    "phone": (1, 2, 2, 0.3, 0.5, 1, 2, 2, 3, 1),
}
# An empty black band of a projection is unlit wall, and holds nothing to keep.
_DARK_BAND_PROBABILITIES: dict[ScreenType, float] = {"projection": 0, "monitor": 0.3, "phone": 0.5}
_BLACK = (0, 0, 0)
_MIN_DETAIL_FRACTION = 0.006  # of the pixels; a display with less is blank


class Display(NamedTuple):
    """The image on a screen."""

    pixels: np.ndarray  # H×W×3 uint8, stretched to the screen when it is shown
    distractors: list[Rectangle]  # regions of it that could be mistaken for a screen
    has_empty_bars: bool = False  # black bars that only the screen's black level can reveal


def make_display(textures: TextureGenerator, screen_type: ScreenType) -> Display:
    """Return a display that is not blank: a blank screen cannot be told from a board, and holds nothing to keep."""
    while True:
        display = _DisplayBuilder(textures, _SIZES[screen_type]).build(screen_type)
        inner = cv2.resize(display.pixels[24:-16, 8:-8, 1], (96, 96), interpolation=cv2.INTER_AREA)
        if (np.abs(cv2.Laplacian(inner, cv2.CV_16S)) > 40).mean() > _MIN_DETAIL_FRACTION:
            return display


class _DisplayBuilder:
    def __init__(self, textures: TextureGenerator, size: Size) -> None:
        self.textures, self.random = textures, textures.random
        self.width, self.height = size
        self.image = Image.new("RGB", size)
        self.draw = ImageDraw.Draw(self.image)
        self.distractors: list[Rectangle] = []
        self.has_empty_bars = False

    def build(self, screen_type: ScreenType) -> Display:
        r = self.random
        layout = r.choices(_LAYOUTS, _LAYOUT_WEIGHTS[screen_type])[0]
        painters = {
            "slide": self.draw_slide,
            "terminal": self.draw_terminal,
            "desktop": self.draw_desktop,
            "viewer": self.draw_viewer,
            "video": self.draw_video,
            "graphics": self.draw_graphics,
        }
        if layout in painters:
            painters[layout]()
        else:
            self.paste_crop(layout, (0, 0, self.width, self.height))
        if layout not in ("slide", "video"):
            self.draw_system_bars(0.7 if screen_type == "phone" or layout in ("desktop", "viewer") else 0.3)
        if layout != "video" and r.random() < _DARK_BAND_PROBABILITIES[screen_type]:
            self.draw_dark_bands()
        return Display(np.asarray(self.image), self.distractors, self.has_empty_bars)

    def draw_slide(self) -> None:
        r, textures, width, height = self.random, self.textures, self.width, self.height
        is_dark = r.random() < 0.16
        background = textures.sample_color(0, r.choice([10, 50, 110])) if is_dark else self.sample_light_color()
        foreground = textures.sample_color(200, 255, 0.1) if is_dark else textures.sample_color(0, 60)
        theme = textures.sample_color(30, 170, 0.6)
        self.image.paste(background, (0, 0, width, height))
        if r.random() < 0.2:  # a gradient or a watermark
            backdrop = textures.sample_crop("photos", r.choice([(1, 2), (2, 2), (width, height)]))
            backdrop = cv2.resize(backdrop, (width, height))
            self.image.paste(Image.blend(self.image, Image.fromarray(backdrop), r.uniform(0.1, 0.6)))
        left, top, bottom = 0, 0, height
        if r.random() < 0.12:
            left = r.randint(8, width // 5)
            self.draw.rectangle((0, 0, left, height), theme)
            self.draw_paragraph((2, 50, left, r.randint(50, height)), 5, _get_contrast_color(theme), 2)
        if r.random() < 0.3:
            top = self.draw_bar(0, r.randint(6, 28), [theme, _BLACK, _scale_color(theme, 0.5)])
        if r.random() < 0.45:
            top = self.draw_bar(top, r.randint(22, 56), [r.choice([theme, theme, textures.sample_color()])])
        else:
            title_top, size = top + r.randint(4, 30), r.randint(12, 24)
            title_color = foreground if is_dark else r.choice([theme, foreground])
            textures.draw_text(self.image, left + r.randint(6, 90), title_top, r.uniform(60, 280), size, title_color)
            if r.random() < 0.3:
                inset, y = r.choice([0, 16]), title_top + 1.5 * size
                self.draw.line((inset, y, width - inset, y), theme, r.randint(1, 4))
        if r.random() < 0.5:
            bottom -= r.randint(5, 22)
            self.draw_bar(bottom, height - bottom, r.choice([[theme, _BLACK, _scale_color(theme, 0.6)], [background]]))
        if top > 12 or left > 20:
            self.distractors += [(left, top, width, bottom)] * 4
        body_top = max(top, 50) + r.randint(6, 36)
        body = left + r.randint(8, 44), body_top, width - 10, r.choice([bottom, r.randint(body_top + 20, bottom)])
        for _ in range(r.choice([0, 0, 0, 1, 2])):  # a block with a heading
            y = r.randint(body_top, bottom - 30)
            tint = _mix_colors(background, theme, 0.15)
            self.draw.rectangle((body[0] - 4, y, width - 10, min(bottom - 4, y + r.randint(30, 90))), tint)
            self.draw.rectangle((body[0] - 4, y, width - 10, y + 14), theme)
        if r.random() < 0.9:
            self.draw_paragraph(body, r.uniform(6, 17), foreground, r.uniform(1.2, 2.4))
        for _ in range(r.choice([0, 0, 0, 1, 1, 2])):
            self.draw_window(r.choice([0.5, 0.85]), r.choice(["photos", "screenshots", "chart"]), has_title=False)
        if r.random() < 0.25:  # a logo
            x, y = r.choice([4, width - 40]), r.choice([4, height - 34])
            self.paste_crop("details", (x, y, x + r.randint(16, 36), y + r.randint(14, 30)))

    def draw_terminal(self) -> None:
        """Text that starts at the very border, where a column of it resembles an edge."""
        r, textures = self.random, self.textures
        is_dark = r.random() < 0.8
        background = textures.sample_color(0, r.choice([0, 0, 35, 70])) if is_dark else self.sample_light_color()
        foreground = textures.sample_color(150, 255) if is_dark else textures.sample_color(0, 60)
        self.image.paste(background, (0, 0, self.width, self.height))
        size, left = r.choice([r.uniform(4, 9), r.uniform(7, 14), r.uniform(12, 30)]), r.choice([0, 0, 2, 6, 14])
        top, bottom = r.choice([0, 0, 3, 12]), r.choice([self.height, r.uniform(0.15, 1) * self.height])
        if r.random() < 0.25:  # a file tree or a gutter
            sidebar = r.choice([r.randint(10, 24), r.randint(40, 90)])
            self.draw.rectangle((0, 0, sidebar, self.height), _mix_colors(background, foreground, r.uniform(0, 0.2)))
            self.draw_paragraph((left, top, sidebar, bottom), size, foreground, 1.2, indent=0)
            left = sidebar + 4
        right = self.width * r.choice([1, 1.5, r.uniform(0.3, 1)])
        self.draw_paragraph((left, top, right, bottom), size, foreground, r.uniform(1.1, 1.4), r.choice([0, 0, size]))
        self.distractors.append((0, 0, round(min(right, self.width) * r.uniform(0.6, 1)), round(bottom)))

    def draw_desktop(self) -> None:
        r, textures = self.random, self.textures
        self.image.paste(textures.sample_color(0, r.choice([30, 120, 200]), 0.5), (0, 0, self.width, self.height))
        if r.random() < 0.55:
            self.paste_crop("photos", (0, 0, self.width, self.height))
        pitch = r.randint(22, 50)
        for x in range(6, r.choice([0, 30, 80, self.width]), pitch):
            for y in range(10, r.choice([self.height, r.randint(40, self.height)]) - pitch, pitch):
                self.draw.rounded_rectangle((x, y, x + pitch * 0.55, y + pitch * 0.55), 3, textures.sample_color(80))
        for _ in range(r.choice([0, 1, 1, 1, 2, 3])):
            self.draw_window(0.92, r.choice(["screenshots", "pages", "details", "terminal", "slide"]), has_title=True)

    def draw_viewer(self) -> None:
        """A slide or a page inside a maximized application."""
        r, textures, width, height = self.random, self.textures, self.width, self.height
        self.image.paste(textures.sample_color(25, 235, 0.04), (0, 0, width, height))
        top = r.randint(10, 56)
        self.paste_crop("screenshots", (0, 0, width, height), (0, 0, width, top))
        left = right = r.randint(4, width // 4)
        if r.random() < 0.4:
            right = r.randint(4, 24)
            self.paste_crop("screenshots", (0, 0, width, height), (0, 0, left - 3, height))
        box = left, top + r.randint(0, 12), width - right, height - r.choice([0, r.randint(4, 40)])
        self.paste_content(r.choice(["slide", "slide", "pages"]), box)
        self.distractors += [box] * 4

    def draw_video(self) -> None:
        """Letterboxed or pillarboxed, with or without subtitles in the bars."""
        r, width, height = self.random, self.width, self.height
        bar = round(height * r.uniform(0.06, 0.2))
        box = r.choice(
            [(0, bar, width, height - bar)] * 2 + [(0, 0, width, height - bar), (bar, 0, width - bar, height)]
        )
        self.paste_content(r.choice(["photos", "photos", "slide", "screenshots"]), box)
        self.distractors += [box] * 4
        has_subtitle = box[3] < height and r.random() < 0.7
        if has_subtitle:
            length, size = width * r.uniform(0.25, 0.8), r.uniform(6, min(18, max(7, 0.6 * bar)))
            y = r.uniform(height - bar + 1, height - 1.3 * size)
            self.textures.draw_text(self.image, (width - length) / 2, y, length, size, self.sample_light_color())
        self.has_empty_bars = not has_subtitle or box[1] > 0

    def draw_graphics(self) -> None:
        """A clock, a game, an instrument or a test pattern: few large shapes, often on black."""
        r, textures, width, height = self.random, self.textures, self.width, self.height
        self.image.paste(r.choice([_BLACK, textures.sample_color(0, 220, 0.6)]), (0, 0, width, height))
        for _ in range(r.choice([0, 1, 4, 12])):
            x, y, extent = r.randrange(width), r.randrange(height), r.uniform(8, 90)
            shape = r.choice([self.draw.ellipse, self.draw.rectangle])
            shape((x - extent, y - extent * r.random(), x + extent, y + extent), textures.sample_color(60, 255, 0.6))
        if r.random() < 0.3:
            self.draw_chart((10, 10, width - 10, height - 10), textures.sample_color(150))
        for _ in range(r.randint(1, 4)):
            left, top, size = r.uniform(0, width / 3), r.uniform(0, 0.8 * height), 12 * 7 ** r.random()
            textures.draw_text(self.image, left, top, width - 2 * left, size, textures.sample_color(150, 255, 0.4))

    def draw_system_bars(self, probability: float) -> None:
        """Title, status, task and navigation bars."""
        r, textures = self.random, self.textures
        top, bottom = (r.choice([r.randint(5, 14), r.randint(8, 32)]) * (r.random() < probability) for _ in range(2))
        for y, size in ((0, top), (self.height - bottom, bottom)):
            if size:
                color = r.choice([textures.sample_color(), textures.sample_color(0, 90), _BLACK])
                self.draw_bar(y, size, [color], has_icons=r.random() < 0.5)
        if max(top, bottom) > 12:
            self.distractors += [(0, top, self.width, self.height - bottom)] * 3

    def draw_dark_bands(self) -> None:
        """Headers, sidebars and bars that nearly match a black bezel, empty or with a few icons or words."""
        r, box = self.random, [0, 0, self.width, self.height]
        for side in set(r.choices(range(4), (2, 3, 2, 4), k=r.choice([1, 1, 2]))):  # left, top, right, bottom
            band, length = [0, 0, self.width, self.height], (self.width, self.height)[side % 2]
            depth = round(length * r.choice([r.uniform(0.03, 0.09), r.uniform(0.05, 0.18)]))
            box[side] = band[side - 2] = depth if side < 2 else length - depth
            color = r.choice([_BLACK, self.textures.sample_color(0, 45)])
            if side % 2 and r.random() < 0.6:
                self.draw_bar(band[1], depth, [color], has_icons=r.random() < 0.6)
            else:
                self.draw.rectangle(band, color)
                self.has_empty_bars = True
        self.distractors += [(box[0], box[1], box[2], box[3])] * 8

    def draw_bar(self, top: int, height: int, colors: list[Color], has_icons: bool = False) -> int:
        """Draw a bar across the display with one segment for each of some of `colors`, and return its bottom."""
        r = self.random
        colors = r.sample(colors, r.randint(1, len(colors)))
        segment = self.width / len(colors)
        for index, color in enumerate(colors):
            left, foreground = index * segment, _get_contrast_color(color)
            self.draw.rectangle((left, top, left + segment, top + height - 1), color)
            if has_icons:
                for x in range(round(left) + r.randint(2, 50), round(left + segment) - 10, r.randint(16, 90)):
                    box = x, top + height * 0.25, x + height * 0.5, top + height * 0.75
                    self.draw.rounded_rectangle(box, r.choice([0, 4]), r.choice([None, foreground]), foreground)
            else:
                size, text_left = min(22, max(4, height * r.uniform(0.35, 0.65))), left + segment * r.uniform(0, 0.3)
                y = top + (height - 1.3 * size) / 2
                self.textures.draw_text(self.image, text_left, y, segment * r.uniform(0.2, 0.7), size, foreground)
        return top + height

    def draw_paragraph(
        self, box: tuple[float, float, float, float], size: float, color: Color, pitch: float, indent: float = 14
    ) -> None:
        r, (left, top, right, bottom) = self.random, box
        for y in np.arange(top, bottom - size, size * pitch):
            x = left + r.choice([0, 0, indent])
            line_color = color if r.random() < 0.85 else self.textures.sample_color(80, 200, 0.6)
            self.textures.draw_text(self.image, x, y, (right - x) * min(1, r.uniform(0.2, 1.3)), size, line_color)

    def draw_window(self, max_fraction: float, content: str, has_title: bool) -> None:
        r = self.random
        fraction = r.uniform(0.25, max_fraction)
        width, height = (round(n * min(0.95, fraction * r.uniform(0.75, 1.25))) for n in (self.width, self.height))
        x, y = r.randint(0, self.width - width), r.randint(0, self.height - height)
        box = x, y, x + width, y + height
        self.paste_content(content, box)
        if has_title:
            self.draw.rectangle((x, y, x + width, y + r.randint(4, 12)), self.textures.sample_color())
        self.draw.rectangle(box, outline=self.textures.sample_color(), width=r.choice([0, 0, 1, 2]))
        self.distractors.append(box)

    def draw_chart(self, box: Rectangle, color: Color) -> None:
        r, (left, top, right, bottom) = self.random, box
        self.draw.line((left, top, left, bottom, right, bottom), color)
        positions, has_bars = np.linspace(left + 4, right - 12, r.randint(4, 24)).tolist(), r.random() < 0.4
        points = [(x, r.uniform(top, bottom)) for x in positions]
        series_color = self.textures.sample_color(60, 200, 0.6)
        for x, y in points if has_bars else []:
            self.draw.rectangle((x, y, x + 0.6 * (positions[1] - positions[0]), bottom), series_color)
        if not has_bars:
            self.draw.line(points, series_color, r.randint(1, 3))

    def paste_content(self, content: str, box: Rectangle) -> None:
        if content == "chart":
            self.draw.rectangle(box, self.sample_light_color())
            self.draw_chart((box[0] + 8, box[1] + 4, box[2] - 4, box[3] - 8), _BLACK)
        elif content in ("slide", "terminal"):
            inner = _DisplayBuilder(self.textures, _SIZES["projection"])
            inner.draw_slide() if content == "slide" else inner.draw_terminal()
            self.image.paste(inner.image.resize((box[2] - box[0], box[3] - box[1]), Image.Resampling.BILINEAR), box)
        else:
            self.paste_crop(content, box)

    def paste_crop(self, kind: str, box: Rectangle, visible: Rectangle | None = None) -> None:
        """Paste a crop of the corpus into `box`, or only the part `visible` of it."""
        crop = Image.fromarray(self.textures.sample_crop(kind, (box[2] - box[0], box[3] - box[1])))
        self.image.paste(crop.crop(visible) if visible else crop, box[:2])

    def sample_light_color(self) -> Color:
        return self.textures.sample_color(
            self.random.choice([190, 245, 255, 255]), 255, self.random.choice([0, 0, 0.1])
        )


def _mix_colors(first: Color, second: Color, fraction: float) -> Color:
    red, green, blue = (round(a + fraction * (b - a)) for a, b in zip(first, second, strict=True))
    return red, green, blue


def _scale_color(color: Color, factor: float) -> Color:
    return _mix_colors(_BLACK, color, factor)


def _get_contrast_color(background: Color) -> Color:
    return (240, 240, 240) if sum(background) < 400 else (20, 20, 20)
