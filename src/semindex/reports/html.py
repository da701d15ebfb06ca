"""HTML for a self-contained page without scripts.

Text arguments are escaped. `sections`, `elements` and `figures` are HTML from these functions.
"""

from collections.abc import Iterable, Sequence
from html import escape
from urllib.parse import quote

type TableCell = str | float | None

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { max-width: 78rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430; background: #f5f6f8;
  font: 15px/1.5 system-ui, sans-serif }
h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.25rem; margin: 0 }
h3 { font-size: 1rem; margin: 1.6rem 0 .4rem }
section { background: #fff; border: 1px solid #d9dee5; border-radius: 8px; margin: 1.2rem 0;
  padding: 1.2rem 1.5rem; overflow-wrap: anywhere }
p { margin: .4rem 0 .8rem }
.notice { background: #fff6dc; border-left: 3px solid #d9a400; padding: .4rem .8rem }
.scroll { overflow-x: auto } figure { margin: 1rem 0 }
figcaption { color: #566070; font-size: .87rem; margin-top: .3rem }
img { display: block; max-width: 100%; margin: auto } img + figcaption { text-align: center }
table { border-collapse: collapse; width: 100%; font-size: .88rem;
  font-variant-numeric: tabular-nums }
th, td { padding: .35rem .5rem; text-align: right; white-space: nowrap; vertical-align: top;
  border-bottom: 1px solid #e6e9ee }
thead th { white-space: normal; overflow-wrap: normal; vertical-align: bottom; color: #566070;
  border-bottom: 2px solid #c5ccd6 }
tr > :first-child { text-align: left } tbody tr:hover { background: #f3f6fb }
.prose :is(th, td):is(:first-child, :nth-last-child(-n+2)) { text-align: left;
  white-space: normal; min-width: 11rem }
.grid { display: grid; gap: 0 2rem;
  grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)) }
</style>
"""


def render_page(title: str, introduction: str, sections: Iterable[str]) -> bytes:
    """Return the page in UTF-8."""
    title = escape(title)
    header = f"<title>{title}</title><main><h1>{title}</h1>{render_paragraph(introduction)}"
    return "\n".join([_HEAD, header, *sections, "</main></html>\n"]).encode(errors="replace")


def render_section(title: str, elements: Iterable[str]) -> str:
    return f"<section><h2>{escape(title)}</h2>{''.join(elements)}</section>"


def render_heading(text: str) -> str:
    return f"<h3>{escape(text)}</h3>"


def render_paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def render_notice(text: str) -> str:
    return f'<p class="notice">{escape(text)}</p>'


def render_grid(figures: Iterable[str]) -> str:
    return f'<div class="grid">{"".join(figures)}</div>'


def render_figure(svg: str, caption: str) -> str:
    """Embed `svg` as an image, which cannot run scripts or restyle the page."""
    url = f"data:image/svg+xml,{quote(svg, safe=' =:/,;()')}"
    caption = escape(caption)
    return f'<figure><img alt="{caption}" src="{url}"><figcaption>{caption}</figcaption></figure>'


def render_table(
    titles: Sequence[str],
    rows: Iterable[Sequence[TableCell]],
    caption: str,
    *,
    wrap_text: bool = False,
) -> str:
    """Each row's first cell is its header. `wrap_text` wraps the first and last two columns."""
    head = "".join(f'<th scope="col">{escape(title)}</th>' for title in titles)
    body = "".join(
        f'<tr><th scope="row">{_format_cell(row_header)}</th>'
        + "".join(f"<td>{_format_cell(cell)}</td>" for cell in cells)
        for row_header, *cells in rows
    )
    class_name = "prose" if wrap_text else ""
    return (
        f'<figure><div class="scroll" tabindex="0"><table class="{class_name}">'
        f"<thead><tr>{head}</thead><tbody>{body}</tbody></table></div>"
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def _format_cell(cell: TableCell) -> str:
    if isinstance(cell, str | None):
        return escape(cell or "")
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:.3f}"
