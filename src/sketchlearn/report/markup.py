"""What both pages are made of: one HTML file with no script, and nothing to fetch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from sketchlearn.base.display import shortened
from sketchlearn.base.files import PathLike, replacing

BLUE, ORANGE, RED = "#2b6cb0", "#dd6b20", "#c53030"
LETTER = 6.2  # the usual width of one in a picture
STYLE = f"""
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1a202c; background: white;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
h2 {{ margin-top: 2.5rem; border-bottom: 1px solid #e2e8f0 }}
h3 {{ margin: 1.5rem 0 .4rem }}
a {{ color: {BLUE} }} nav a {{ margin-right: 1rem; white-space: nowrap }}
img {{ max-width: 100% }} svg {{ display: block; width: 100% }}
.card svg {{ overflow: visible }}
svg text {{ font-size: 11px; fill: #4a5568 }}
pre {{ white-space: pre-wrap; font-size: 13px }}
.note {{ border-left: 4px solid #a0aec0; background: #f7fafc; padding: .5rem 1rem }}
.good {{ border-color: #38a169 }} .poor {{ border-color: {RED} }}
.small {{ font-size: 13px; color: #4a5568; margin: .2rem 0 }}
.cards {{ display: grid; gap: .8rem; margin: .8rem 0;
         grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)) }}
.card {{ border: 1px solid #e2e8f0; border-radius: 6px; padding: .5rem .7rem; min-width: 0;
        break-inside: avoid; font-size: 14px }}
.finding {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(19rem, 1fr));
           gap: .3rem 2rem; margin: .6rem 0; font-size: 15px }}
.finding p {{ margin-top: .2rem }}
.finding > div {{ display: flex; gap: 1rem }}
.finding > div > * {{ flex: 1; min-width: 0; max-width: 18rem }}
.gauge {{ display: inline-block; width: 3.5rem; height: .55rem; background: #e2e8f0 }}
.gauge span {{ display: block; height: 100%; background: #4a5568 }}
.first {{ color: {BLUE} }} .second {{ color: {ORANGE} }}
.scrolls {{ overflow-x: auto }} .scrolls svg {{ min-width: 44rem }}
table {{ border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums;
        margin: .5rem 0 }}
th, td {{ padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #edf2f7 }}
th:first-child, td:first-child {{ text-align: left }}
"""
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style></head><body>
<h1>{title}</h1>
{body}
</body></html>
"""


@dataclass(frozen=True, repr=False)
class Page:
    """A whole HTML page, which a notebook shows."""

    html: str

    @classmethod
    def of(cls, title: str, parts: Iterable[str]) -> "Page":
        return cls(PAGE.format(title=escape(title), style=STYLE, body="\n".join(parts)))

    def save(self, path: PathLike) -> None:
        """Write it atomically."""
        with replacing(path) as file:
            file.write(self.html.encode(errors="replace"))

    def __repr__(self) -> str:
        return "<a report; a notebook shows it, and save(path) writes it>"

    def _repr_html_(self) -> str:
        """In a frame, so that its styles and the notebook's leave each other alone."""
        size = "width: 100%; height: 48rem; border: 0"
        return f'<iframe sandbox style="{size}" srcdoc="{escape(self.html)}"></iframe>'


def paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def heading(words: str) -> str:
    """A column's name as a heading, which may wrap after an underscore."""
    return f"<b>{escape(words).replace('_', '_<wbr>')}</b>"


def bullets(texts: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in texts)}</ul>"


def cards(contents: Iterable[Sequence[str]]) -> str:
    inside = "".join(f'<div class="card">{"".join(parts)}</div>' for parts in contents)
    return f'<div class="cards">{inside}</div>'


def key(first: str, second: str) -> str:
    """What the two colours stand for."""
    return (
        f'<p class="small"><b class="first">■ {escape(first)}</b> &nbsp; '
        f'<b class="second">■ {escape(second)}</b></p>'
    )


def svg(width: float, height: float, description: str, shapes: Iterable[str]) -> str:
    return (
        f'<svg viewBox="0 0 {width:g} {height:g}" role="img" aria-label="{escape(description)}">'
        f"{''.join(shapes)}</svg>"
    )


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def side_label(right: float, y: float, words: str) -> str:
    """Text between the picture's left edge and `right`, cut and squeezed to fit in any font."""
    room = right - 5
    words = shortened(words, int(1.2 * room / LETTER))
    fit = f' textLength="{min(LETTER * len(words), room):.0f}" lengthAdjust="spacingAndGlyphs"'
    fit *= 1.25 * LETTER * len(words) > room and len(words) > 8
    return f'<text x="{room:.0f}" y="{y:.0f}" text-anchor="end"{fit}>{escape(words)}</text>'


def label_room(labels: Iterable[str], most: float) -> float:
    return min(1.25 * LETTER * max(map(len, labels), default=0) + 10, most)


def boxes(places: Iterable[tuple[float, float, float, float]], colour: str) -> str:
    """Rectangles of one colour, each as left, top, width and height. One path keeps them small."""
    path = "".join(f"M{round(x, 1):g} {y:.4g}h{w:.4g}v{h:.3g}h{-w:.4g}z" for x, y, w, h in places)
    return f'<path fill="{colour}" d="{path}"/>' if path else ""
