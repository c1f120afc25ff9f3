"""Random page layouts: articles, applications, editors, slides, dashboards, chats, settings and desktops."""

from random import Random

from scunwarp.training.corpus.markup.components import (
    make_box,
    make_chart,
    make_control,
    make_formula,
    make_heading,
    make_icon,
    make_listing,
    make_menu,
    make_paragraph,
    make_photo,
    make_phrase,
    make_switch,
    make_table,
    make_title_bar,
    make_toolbar,
)
from scunwarp.training.corpus.markup.theme import PageAssets, Theme


def generate_page(assets: PageAssets, size: tuple[int, int], zoom: float, random: Random) -> str:
    """Return the HTML of one page of `size` (width, height) device pixels, at the display density `zoom`."""
    theme = Theme(assets, random)
    (make_layout,) = random.choices(list(LAYOUT_WEIGHTS), list(LAYOUT_WEIGHTS.values()))
    font = f"{random.randint(11, 16)}px/{random.uniform(1.15, 1.6):.2f} {theme.sample_font()}"
    return (
        f'<div style="width:{size[0]}px;height:{size[1]}px;overflow:hidden;background:{theme.sample_background()}">'
        f'<div style="zoom:{zoom};height:100%;position:relative;color-scheme:{"dark" if theme.is_dark else "light"};'
        f'color:{theme.sample_foreground()};font:{font}">{make_layout(theme)}</div></div>'
    )


def _make_article(theme: Theme) -> str:
    return make_heading(theme) + theme.repeat(12, 16, *[make_paragraph] * 5, make_heading, make_photo, make_formula)


def _make_application(theme: Theme) -> str:
    def make_panel(theme: Theme) -> str:
        return make_box(theme, theme.repeat(1, 1, make_table, make_paragraph, make_toolbar, make_toolbar))

    header = theme.repeat(0, 1, make_title_bar) + theme.repeat(1, 2, make_toolbar)
    return header + make_menu(theme) + theme.repeat(7, 9, make_panel)


def _make_editor(theme: Theme) -> str:
    header = theme.repeat(0, 1, make_title_bar, make_toolbar)
    return header + theme.repeat(0, 1, make_menu) + theme.repeat(2, 2, make_listing)


def _make_spreadsheet(theme: Theme) -> str:
    return make_title_bar(theme) + make_toolbar(theme) + make_table(theme, 40)


def _make_slide(theme: Theme) -> str:
    def make_item(theme: Theme) -> str:
        return f"<li>{make_phrase(theme)}"

    banner_style = theme.random.choice(["", f"background:{theme.sample_accent()};margin:0"])
    items = theme.repeat(5, 9, *[make_item] * 4, make_formula, make_chart, make_photo)
    return f'{make_box(theme, make_heading(theme), banner_style)}<ul style="font-size:1.4em">{items}</ul>'


def _make_dashboard(theme: Theme) -> str:
    def make_card(theme: Theme) -> str:
        caption = f"<div>{theme.sample_words(2, 4)} {theme.sample_number()}</div>"
        return make_box(theme, caption + make_chart(theme), "display:inline-block")

    return make_toolbar(theme) + theme.repeat(6, 9, make_card, make_card, make_card, make_table)


def _make_chat(theme: Theme) -> str:
    def make_message(theme: Theme) -> str:
        colors = theme.random.choice(["", f"background:{theme.sample_accent()};color:#fff"])
        content = f"{make_icon(theme)}{make_phrase(theme)}<small>{theme.sample_number()}</small>"
        return make_box(theme, content, f"display:inline-block;max-width:260px;border-radius:16px;{colors}")

    return theme.repeat(1, 1, make_title_bar, make_toolbar) + theme.repeat(40, 50, *[make_message] * 8, make_photo)


def _make_settings(theme: Theme) -> str:
    def make_row(theme: Theme) -> str:
        return (
            f'<div style="padding:6px;border-bottom:1px solid #8884">{make_switch(theme)}{make_icon(theme)} '
            f'{theme.sample_words(1, 4)}<br><small style="opacity:.6">{theme.sample_words(3, 9)}</small></div>'
        )

    return f'{make_title_bar(theme)}<div style="columns:260px">{theme.repeat(40, 50, make_row)}</div>'


def _make_desktop(theme: Theme) -> str:
    random = theme.random

    def make_window(theme: Theme) -> str:
        content = theme.repeat(2, 4, make_listing, make_table, make_paragraph, make_toolbar, make_control, make_photo)
        return make_box(
            theme,
            make_title_bar(theme) + content,
            f"position:absolute;padding:0;left:{random.randint(-20, 600)}px;top:{random.randint(0, 300)}px;"
            f"width:{random.randint(260, 520)}px;max-height:{random.randint(160, 380)}px",
        )

    def make_shortcut(theme: Theme) -> str:
        return (
            f'<div style="width:70px;margin:9px;overflow:hidden">{make_icon(theme)}<br>{theme.sample_words(1, 2)}</div>'
        )

    return (
        f'<div style="background:{theme.sample_accent()};height:640px">'
        f"{make_toolbar(theme)}{theme.repeat(4, 9, make_shortcut)}{theme.repeat(4, 6, make_window)}</div>"
    )


LAYOUT_WEIGHTS = {
    _make_article: 3,
    _make_application: 4,
    _make_editor: 3,
    _make_spreadsheet: 1,
    _make_slide: 3,
    _make_dashboard: 2,
    _make_chat: 2,
    _make_settings: 1,
    _make_desktop: 2,
}
