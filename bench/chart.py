"""The README's chart: each contender's speed as a multiple of the default Trainer's, in SVG."""

from statistics import median

from bench.contenders import GROUPED, HONE, TRAINER
from bench.results import Row
from bench.workloads import WORKLOADS

LEGEND = {
    HONE: ("Hone", "#1f6feb"),
    "trainer-compiled": ("Grouped, torch.compile", "#8a5a00"),
    "trainer-bf16": ("Grouped, bf16", "#1a7f5a"),
    "loop": ("Bare PyTorch loop, grouped", "#d9a441"),
    GROUPED: ("Trainer, grouped by length", "#6e7781"),
    TRAINER: ("Hugging Face Trainer", "#b6bec7"),
}
WIDTH, LEFT, TOP, BASE, BOTTOM = 860, 20, 90, 270, 320


def text(x: float, y: float, words: str, more: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {more}>{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def draw(rows: list[Row], contenders: list[str]) -> str:
    shown = [contender for contender in LEGEND if contender in contenders]
    ratios = [[row.speedups(TRAINER, contender) for contender in shown] for row in rows]
    scale = (BASE - TOP) / max(ratio for row in ratios for rounds in row for ratio in rounds)
    title = "Training speed, as a multiple of the Trainer's (medians; lines show the range)"
    parts = [box(0, 0, WIDTH, BOTTOM, "#fff"), text(LEFT, 26, title, 'font-size="15" font-weight="600"')]
    x: float = LEFT
    for name, colour in (LEGEND[contender] for contender in shown):
        parts += [box(x, 42, 11, 11, colour), text(x + 16, 52, name, "")]
        x += 34 + 6.3 * len(name)

    group = (WIDTH - 2 * LEFT) / len(rows)
    bar = group / (len(shown) + 1)
    for number, (row, row_ratios) in enumerate(zip(rows, ratios, strict=True)):
        for place, (contender, rounds) in enumerate(zip(shown, row_ratios, strict=True)):
            middle = LEFT + number * group + (place + 1) * bar
            height, top = median(rounds) * scale, BASE - max(rounds) * scale
            parts += [
                box(middle - bar / 2 + 1, BASE - height, bar - 2, height, LEGEND[contender][1]),
                box(middle - 0.5, top, 1, (max(rounds) - min(rounds)) * scale, "#1f2328"),
                text(middle, top - 5, f"{median(rounds):.1f}"),
            ]
        for line, words in enumerate(WORKLOADS[row.name].title.split(", ", 1), start=1):
            parts.append(text(LEFT + (number + 0.5) * group, BASE + 3 + 16 * line, words))
    style = 'font-family="sans-serif" font-size="12" fill="#1f2328" role="img"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {BOTTOM}" {style}>'
    return "\n".join([opening, f"<title>{title}</title>", *parts, "</svg>\n"])
