"""The pieces of a page that needs no other file. All text passes through `text`."""

import base64
import html
import io
from collections.abc import Iterable

import numpy as np
from PIL import Image

from coldframe.console import Table, cell_text, printable

PICTURE_SIDE = 640
SHADE = ' style="background: rgba(59, 110, 165, {:.2f})"'
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 1180px;
  margin: 2em auto; padding: 0 1em; }
h1 { margin-bottom: 0; } h2 { margin-top: 1.8em; border-bottom: 1px solid #d5dae1; }
.row { display: flex; flex-wrap: wrap; gap: 1em 2.5em; align-items: flex-start; }
.table { max-width: 100%; max-height: 38em; overflow: auto; }
table { border-collapse: collapse; }
caption { text-align: left; font-weight: 600; padding: .4em 0; }
th, td { padding: .2em .7em; border-bottom: 1px solid #e6e9ee; text-align: left; }
th { color: #566173; font-weight: 500; } .number { text-align: right; }
td { font-variant-numeric: tabular-nums; overflow-wrap: break-word; max-width: 34em; }
svg { max-width: 100%; height: auto; } li, figcaption { overflow-wrap: anywhere; }
figure { margin: 0; width: 360px; max-width: 100%; } img { width: 100%; }
figcaption { color: #566173; }
@media (max-width: 600px) {
  th, td { white-space: nowrap; padding: .2em .4em; max-width: 45vw; overflow-x: auto; } }
"""


def text(value: object) -> str:
    return html.escape(printable(str(value)))


def page(title: str, subtitle: str, sections: dict[str, str]) -> str:
    """Sections hold markup under their headings. Empty ones are left out."""
    body = "".join(f"<h2>{text(name)}</h2>\n{part}\n" for name, part in sections.items() if part)
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<title>{text(title)}</title><style>{STYLE}</style></head>\n"
        f"<body><h1>{text(title)}</h1><p>{text(subtitle)}</p>\n{body}</body></html>\n"
    )


def row(parts: Iterable[str]) -> str:
    content = "\n".join(parts)
    return content and f'<div class="row">{content}</div>'


def bullets(lines: Iterable[str]) -> str:
    content = "".join(f"<li>{text(line)}</li>" for line in lines)
    return content and f"<ul>{content}</ul>"


def table(content: Table) -> str:
    """In a matrix, each count is shaded by its share of the row."""
    kinds = ["" if content.is_text(i) else ' class="number"' for i in range(len(content.columns))]
    head = "".join(f"<th{kinds[i]}>{text(name)}</th>" for i, name in enumerate(content.columns))
    lines = []
    for values in content.rows:
        total = sum(value for value in values if isinstance(value, int))
        cells = []
        for kind, value in zip(kinds, values, strict=True):
            share = value / total if content.is_matrix and isinstance(value, int) and total else 0
            shade = SHADE.format(0.1 + share / 2) if share else ""
            cells.append(f"<td{kind}{shade}>{text(cell_text(value))}</td>")
        lines.append(f"<tr>{''.join(cells)}</tr>\n")
    caption = f"<caption>{text(content.title)}</caption>"
    return f'<div class="table"><table>{caption}<tr>{head}</tr>\n{"".join(lines)}</table></div>'


def figure(pixels: np.ndarray, caption: str, heading: str = "") -> str:
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    image.save(buffer, "JPEG", quality=88)
    source = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    bold = heading and f"<b>{text(heading)}</b><br>"
    return (
        f'<figure><img alt="{text(caption)}" src="{source}">'
        f"<figcaption>{bold}{text(caption)}</figcaption></figure>"
    )
