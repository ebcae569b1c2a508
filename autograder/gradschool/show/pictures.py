"""An SVG picture with alt text, and a canvas to draw one on."""

import base64
import html
import io
from dataclasses import dataclass
from typing import Any

INK, FAINT, PAPER = "#1f2328", "#6e7781", "#ffffff"
ACCENT, TINT, WARM, WARM_TINT = "#0b5cad", "#dcebfa", "#b3400c", "#fdebd9"
FONT_SIZE = 13
# Text is monospaced, so that its width is known without measuring it.
CHARACTER_WIDTH = 0.605 * FONT_SIZE
MARGIN = 12


def text_width(text: str) -> float:
    return len(text) * CHARACTER_WIDTH


@dataclass(frozen=True)
class Picture:
    svg: str
    alt: str

    @classmethod
    def of_figure(cls, figure: Any, alt: str) -> "Picture":
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        return cls(svg.getvalue(), alt)

    def _repr_html_(self) -> str:
        # An <img> survives the sanitiser that an untrusted notebook goes through; inline SVG does not.
        data = base64.b64encode(self.svg.encode()).decode()
        return (
            f'<img src="data:image/svg+xml;base64,{data}" alt="{html.escape(self.alt)}" '
            'style="max-width: 100%; margin: 4px 0">'
        )

    def __repr__(self) -> str:
        return self.alt


class Canvas:
    """Grows to hold what is drawn. It brings its own paper, so it reads on light and dark themes."""

    def __init__(self) -> None:
        self._shapes: list[str] = []
        self._width = self._height = 0.0

    def _add(self, shape: str, right: float, bottom: float) -> None:
        self._shapes.append(shape)
        self._width, self._height = max(self._width, right), max(self._height, bottom)

    def box(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        *,
        fill: str = PAPER,
        stroke: str = FAINT,
        weight: float = 1,
        radius: float = 0,
        dashed: bool = False,
    ) -> None:
        self._add(
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" rx="{radius}" '
            f'fill="{fill}" stroke="{stroke}" stroke-width="{weight}"{_dashes(dashed)}/>',
            x + width,
            y + height,
        )

    def text(
        self, x: float, y: float, text: str, *, centred: bool = False, colour: str = INK, bold: bool = False
    ) -> None:
        """Writes one line, whose middle is at height `y`."""
        self._add(
            f'<text x="{x:.1f}" y="{y + 4.5:.1f}" text-anchor="{"middle" if centred else "start"}" '
            f'fill="{colour}" font-weight="{"bold" if bold else "normal"}">{html.escape(text)}</text>',
            x + text_width(text) / (2 if centred else 1),
            y + FONT_SIZE / 2,
        )

    def arrow(self, *points: tuple[float, float], dashed: bool = False) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self._add(
            f'<polyline points="{path}" fill="none" stroke="{INK}" stroke-width="1.2" '
            f'stroke-linejoin="round" marker-end="url(#head)"{_dashes(dashed)}/>',
            max(x for x, _ in points),
            max(y for _, y in points),
        )

    def picture(self, alt: str) -> Picture:
        width, height = round(self._width + 2 * MARGIN), round(self._height + 2 * MARGIN)
        return Picture(
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-size="{FONT_SIZE}" '
            'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">'
            "<style>text { white-space: pre }</style>"
            '<marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" '
            f'orient="auto"><path d="M0,0 L8,4 L0,8 z" fill="{INK}"/></marker>'
            f'<rect width="100%" height="100%" rx="6" fill="{PAPER}"/>'
            f'<g transform="translate({MARGIN},{MARGIN})">{"".join(self._shapes)}</g></svg>',
            alt,
        )


def _dashes(dashed: bool) -> str:
    return ' stroke-dasharray="5 3"' if dashed else ""
