"""A bar chart as SVG, on a white ground so that it reads on a dark page too."""

from html import escape

WIDTH, LEFT, LONGEST, BAR, GAP = 720, 130, 430, 16, 14
COLOURS = ["#f28e2b", "#b85c00", "#9aa0a6"]


def bar_chart(title, legend, groups):
    """`groups` has, by name, one number for each entry of `legend`."""
    scale = LONGEST / max(map(max, groups.values()))
    parts, y = [f'<text x="16" y="26" font-weight="bold">{escape(title)}</text>'], 42
    for name, numbers in groups.items():
        parts.append(f'<text x="16" y="{y + BAR * len(numbers) // 2 + 5}">{escape(name)}</text>')
        for label, number, colour in zip(legend, numbers, COLOURS, strict=True):
            width = round(number * scale)
            parts += [
                f'<rect x="{LEFT}" y="{y}" width="{width}" height="{BAR - 2}" fill="{colour}"/>',
                f'<text x="{LEFT + width + 6}" y="{y + 12}">{number:.1f} {escape(label)}</text>',
            ]
            y += BAR
        y += GAP
    size = f'width="{WIDTH}" height="{y}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
