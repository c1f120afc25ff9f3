"""Random HTML components. Each `make_*` function returns a fragment in the given theme."""

import html
import math
import re

from scunwarp.training.corpus.markup.theme import Theme

GRADIENT_PROBABILITY = 0.12


def make_icon(theme: Theme) -> str:
    random = theme.random
    style = f"font-size:{random.choice([12, 14, 16, 20, 24])}px;margin:3px;font-style:normal"
    material_code = random.randint(0xE226, 0xE262) + random.choice([0, 0x180, 0x640])
    emoji_code = random.choice([random.randint(0x1F600, 0x1F640), random.randint(0x1F330, 0x1F390)])
    icons = [
        f'<i style="{style};font-family:FontAwesome;color:{color}">&#{random.randint(0xF000, 0xF2B0)};</i>'
        for color in ("inherit", theme.sample_accent())
    ]
    icons.append(f'<i style="{style};font-family:Material Icons">&#{material_code};</i>')
    icons.append(f'<i style="{style}">&#{emoji_code};</i>')
    if theme.assets.icons:
        icons.append(f'<img src="{random.choice(theme.assets.icons)}" style="margin:2px;vertical-align:middle">')
    return random.choice(icons)


def make_box(theme: Theme, content: str, style: str = "") -> str:
    random = theme.random
    border = random.choice(
        [
            "",
            "",
            f"border:1px solid {theme.make_color(random.uniform(0.4, 0.85), 0.05)}",
            "border:2px outset #ddd",
            f"box-shadow:0 1px {random.randint(2, 12)}px #0006",
            f"border-left:3px solid {theme.sample_accent()}",
        ]
    )
    background = theme.sample_background()
    if random.random() < GRADIENT_PROBABILITY:
        background = f"linear-gradient({background},{theme.sample_background()})"
    return (
        f'<div style="background:{background};padding:{random.randint(2, 9)}px;margin:{random.randint(0, 5)}px;'
        f'overflow:hidden;border-radius:{random.choice([0, 0, 3, 6, 14])}px;{border};{style}">{content}</div>'
    )


def make_control(theme: Theme) -> str:
    random, label = theme.random, theme.sample_words(1, 2)
    accent, background = theme.sample_accent(), theme.sample_background()
    return random.choice(
        [
            f"<button>{label}</button> ",
            f"<select><option>{label}</select> ",
            f'<input size=9 value="{label}"> ',
            f"<input type={random.choice(['checkbox', 'radio'])} {random.choice(['checked', ''])}>{label} ",
            f"<input type=range value={random.randrange(100)}>",
            f"<progress value={random.random():.2f}></progress> ",
            make_box(theme, label, f"display:inline-block;background:{accent};color:{background}"),
            make_box(theme, make_icon(theme) + label, "display:inline-block"),
        ]
    )


def make_switch(theme: Theme) -> str:
    side, track = theme.random.choice([("left", "#8886"), ("right", theme.sample_accent())])
    return (
        f'<div style="float:right;width:34px;padding:2px;border-radius:12px;background:{track}">'
        f'<div style="float:{side};width:16px;height:16px;border-radius:8px;background:#fff"></div></div>'
    )


def make_phrase(theme: Theme) -> str:
    styles = [
        "font-weight:bold",
        "font-style:italic",
        f"color:{theme.sample_accent()}",
        f"color:{theme.sample_accent()};text-decoration:underline",
        "opacity:.6",
        f"font-family:{theme.sample_font()};background:{theme.sample_background()}",
    ]
    return f'<span style="{theme.random.choice(styles + 4 * [""])}">{theme.sample_words(2, 14)}</span> '


def make_paragraph(theme: Theme) -> str:
    return f'<p style="margin:7px">{theme.repeat(2, 7, make_phrase)}</p>'


def make_heading(theme: Theme) -> str:
    color = theme.random.choice([theme.sample_foreground(), theme.sample_accent()])
    return (
        f'<div style="font:{theme.random.uniform(1.2, 3):.1f}em {theme.sample_font()};margin:5px;color:{color}">'
        f"{theme.sample_words(2, 7)}</div>"
    )


def make_formula(theme: Theme) -> str:
    def make_variable(theme: Theme) -> str:
        letter = theme.random.choice("abcdefijkmnpqrstxyzABCLMNPαβγδεθλμπσφω0123456789")
        return f'<mtext style="font:italic 1em CMU Serif">{letter}</mtext>'

    def make_term(theme: Theme) -> str:
        tag = theme.random.choice(["mfrac", "msup", "msub", "msqrt", "mrow"])
        operator = theme.random.choice("===+−×·≤≥≠≈∈→∑∫()[]|±∩∪")
        return f"<{tag}>{theme.repeat(2, 2, make_variable)}</{tag}><mo>{operator}</mo>"

    return f'<math display=block style="font-size:1.3em">{theme.repeat(3, 9, make_term)}</math>'


def make_listing(theme: Theme) -> str:
    colors = [theme.sample_accent() for _ in range(4)] + ["inherit"] * theme.random.choice([3, 30])
    tokens = re.findall(r"\w+|\s+|.", "\n".join(theme.random.choices(theme.assets.code, k=5))[:2500])
    text = "".join(
        f'<span style="color:{colors[sum(token.encode()) % len(colors)]}">{html.escape(token)}</span>'
        for token in tokens
    )
    return f'<pre style="margin:4px;white-space:pre-wrap;font-family:{theme.sample_monospace_font()}">{text}</pre>'


def make_table(theme: Theme, row_count: int | None = None) -> str:
    random = theme.random
    cell_types = [theme.sample_number, theme.sample_number, lambda: theme.sample_words(1, 3), lambda: make_icon(theme)]
    columns = random.choices(cell_types, k=random.randint(4, 9))
    border = f"{random.choice(['border', 'border-bottom'])}:{random.choice([0, 1, 1])}px solid"
    cell_style = f"{border} {theme.make_color(random.random(), 0)};padding:1px 5px;white-space:nowrap"
    backgrounds = [theme.sample_background(), theme.sample_background()]
    rows = "".join(
        f'<tr style="background:{backgrounds[index % 2]}">'
        + "".join(f'<td style="{cell_style}">{make_cell()}' for make_cell in columns)
        for index in range(row_count or random.randint(4, 16))
    )
    return f'<table style="border-collapse:collapse;width:100%;font:inherit;color:inherit">{rows}</table>'


def make_chart(theme: Theme) -> str:
    random = theme.random
    grid = "".join(
        f'<path d="M40 {y}.5H330" stroke="#888" stroke-width="{random.choice([0.3, 1])}"/>'
        f'<text x="0" y="{y + 4}" fill="currentColor" font-size="10">{theme.sample_number()}</text>'
        for y in range(10, 190, random.randint(22, 50))
    )
    return f'<svg width="340" height="200">{grid}{theme.repeat(1, 4, _make_series)}</svg>'


def _make_series(theme: Theme) -> str:
    random, color = theme.random, theme.sample_accent()
    phase, frequency = random.uniform(0, 6), random.uniform(0.005, 0.04)
    points = [
        (x, round(100 + 60 * math.sin(phase + frequency * x) + random.gauss(0, 8), 1))
        for x in range(45, 330, random.randint(8, 40))
    ]
    line = (
        f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" stroke="{color}" '
        f'stroke-width="{random.choice([1, 1.5, 2, 3])}" stroke-dasharray="{random.choice([0, 0, 4])}"/>'
    )
    markers = "".join(f'<circle cx="{x}" cy="{y}" r="3" fill="{color}"/>' for x, y in points)
    bars = "".join(f'<rect x="{x}" y="{y}" width="7" height="{190 - y}" fill="{color}"/>' for x, y in points)
    nodes = "".join(
        f'<ellipse cx="{x}" cy="{y}" rx="30" ry="14" fill="{theme.sample_background()}" stroke="{color}"/>'
        f'<text x="{x - 18}" y="{y + 4}" fill="currentColor">{theme.sample_words(1, 1)[:6]}</text>'
        for x, y in points[::5]
    )
    return random.choice([line, line + markers, bars, line + nodes])


def make_photo(theme: Theme) -> str:
    random = theme.random
    if not theme.assets.photos:
        return ""
    return (
        f'<img src="{random.choice(theme.assets.photos)}" style="float:{random.choice(["left", "right"])};margin:4px;'
        f'width:{random.randint(30, 130)}px;border-radius:{random.choice([0, 8, 99])}px">'
    )


def make_toolbar(theme: Theme) -> str:
    return make_box(theme, theme.repeat(8, 24, make_icon, make_icon, make_control), "white-space:nowrap")


def make_menu(theme: Theme) -> str:
    items = theme.repeat(12, 30, lambda theme: f"<div>{make_icon(theme)} {theme.sample_words(1, 3)}</div>")
    return make_box(theme, items, f"float:left;white-space:nowrap;max-width:{theme.random.randint(110, 220)}px")


def make_title_bar(theme: Theme) -> str:
    """Return a window's title bar and menu bar, or a phone's status bar, in one of five platform styles."""
    title = theme.sample_words(2, 6)
    menu_bar = theme.repeat(4, 8, lambda theme: f'<span style="margin:0 7px">{theme.sample_words(1, 1)}</span>')
    round_buttons = "".join(
        f'<span style="display:inline-block;width:12px;height:12px;margin:0 4px;border-radius:6px;background:{color}">'
        "</span>"
        for color in ("#ff5f57", "#febc2e", "#28c840")
    )
    bevel_buttons = "".join(
        f'<span style="border:2px outset #eee;background:#c0c0c0;color:#000;padding:0 3px">{glyph}</span>'
        for glyph in "_□×"
    )
    status_icons = '<span style="font-family:FontAwesome">&#xF012; &#xF1EB; &#xF241;</span>'
    flat_background = theme.make_color(0.93, 0.1)
    style, left, right = theme.random.choice(
        [
            ("background:linear-gradient(90deg,#000080,#1084d0);color:#fff;font-weight:bold", title, bevel_buttons),
            (f"background:{flat_background}", make_icon(theme) + title, "— &emsp; ☐ &emsp; ✕"),
            (f"background:{flat_background};border-bottom:1px solid #8888", f"{round_buttons} <b>{title}</b>", ""),
            ("background:#303030;color:#fff;padding:9px", f"{make_control(theme)} <b>{title}</b>", make_icon(theme)),
            (f"background:{theme.sample_accent()};color:#fff", theme.sample_number(), status_icons),
        ]
    )
    return (
        f'<div style="padding:4px;white-space:nowrap;{style}"><span style="float:right">{right}</span>{left}</div>'
        + theme.random.choice(["", f'<div style="white-space:nowrap;padding:2px">{menu_bar}</div>'])
    )
