#!/usr/bin/env python3
"""Plays `senet demo arena` in tmux and prints its screen as SVG.

cargo build -p senet-cli && docs/plots/draw-arena.py target/debug/senet > docs/arena.svg
"""

import html
import itertools
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

# A character, its ink and its paper.
Cell = tuple[str, str, str]

COLUMNS, ROWS = 120, 34
CELL_WIDTH, CELL_HEIGHT = 8, 16
FLAGS = ["demo", "arena", "--players", "10", "--seed", "5"]
# Keys, and the seconds to wait after each. The link gets worse, so that the plots show something.
KEYS = [("x", 7), ("]", 0), ("]", 3), ("+", 0), ("]", 2), ("[", 0), ("[", 1)]
BACKGROUND, FOREGROUND = "#101010", "#d0d0d0"
DIM = ["000000", "cc5555", "55aa55", "cdcd55", "5555cc", "b060c0", "40a8b0", "cccccc"]
BRIGHT = ["666666", "ff6e6e", "69ff94", "ffffa5", "7aa2ff", "ff92df", "a4ffff", "ffffff"]
BARS = "▁▂▃▄▅▆▇█"
# The sides of its cell that each piece of a border reaches.
BORDERS = {"─": "lr", "│": "ud", "┌": "rd", "┐": "ld", "└": "ru", "┘": "lu"}


def capture(senet: str) -> str:
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*words: str) -> str:
            command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words]
            return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout

        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), senet, *FLAGS)
        try:
            for key, seconds in KEYS:
                tmux("send-keys", "-l", key)
                time.sleep(seconds)
            screens = []
            for key in "ddddaaaa" * 3:
                tmux("send-keys", "-l", key + " ")
                time.sleep(0.3)
                screens.append(tmux("capture-pane", "-e", "-N", "-p"))
        finally:
            tmux("kill-server")
    return max(screens, key=action)


def action(screen: str) -> tuple[bool, int]:
    """Ranks a screen by whether the player is alive, then by its fighters and shots."""
    bright = {colour(index) for index in range(9, 16)}
    field = [cell for row in cells(screen) for cell in row[: COLUMNS * 2 // 3]]
    return "ammo" in screen, sum(ink in bright and mark == "▀" or paper in bright for mark, ink, paper in field)


def colour(index: int) -> str:
    if index < 16:
        return "#" + (DIM + BRIGHT)[index]
    if index >= 232:
        return "#" + f"{8 + 10 * (index - 232):02x}" * 3
    parts = [(index - 16) // 6**power % 6 for power in (2, 1, 0)]
    return "#" + "".join(f"{part and 55 + 40 * part:02x}" for part in parts)


def restyle(sequence: str, ink: str, paper: str) -> tuple[str, str]:
    codes = iter(int(code or 0) for code in sequence.split(";"))
    for code in codes:
        if code in (38, 48):
            _, index = next(codes), next(codes)
            ink, paper = (colour(index), paper) if code == 38 else (ink, colour(index))
        elif code in (0, 39, 49):
            ink = ink if code == 49 else FOREGROUND
            paper = paper if code == 39 else BACKGROUND
        elif code // 10 in (3, 9):
            ink = colour(code % 10 + 8 * (code >= 90))
        elif code // 10 in (4, 10):
            paper = colour(code % 10 + 8 * (code >= 100))
    return ink, paper


def cells(screen: str) -> Iterator[list[Cell]]:
    """Yields each row of the screen."""
    style = (FOREGROUND, BACKGROUND)
    for line in screen.splitlines():
        row: list[Cell] = []
        for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if character:
                row.append((character, *style))
            else:
                style = restyle(codes, *style)
        yield row


def rectangle(x: int, y: int, width: int, height: int, fill: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}"/>'


def shapes(row: list[Cell], y: int) -> Iterator[str]:
    """Blocks and borders become shapes, since fonts leave gaps between them."""
    x, middle = 0, y + CELL_HEIGHT // 2
    for (character, ink, paper), run in itertools.groupby(row):
        width = CELL_WIDTH * len(list(run))
        if paper != BACKGROUND:
            yield rectangle(x, y, width, CELL_HEIGHT, paper)
        if character == "▀":
            yield rectangle(x, y, width, CELL_HEIGHT // 2, ink)
        elif character in BARS:
            height = CELL_HEIGHT * (BARS.index(character) + 1) // len(BARS)
            yield rectangle(x, y + CELL_HEIGHT - height, width, height, ink)
        elif character in BORDERS:
            centre = x + width // 2
            ends = {"l": f"H{x}", "r": f"H{x + width}", "u": f"V{y}", "d": f"V{y + CELL_HEIGHT}"}
            if character == "│":
                centres = list(range(x + CELL_WIDTH // 2, x + width, CELL_WIDTH))
            else:
                centres = [centre]
            path = "".join(f"M{at} {middle}{ends[side]}" for at in centres for side in BORDERS[character])
            yield f'<path d="{path}" stroke="{ink}"/>'
        x += width


def words(row: list[Cell], y: int) -> Iterator[str]:
    def ink_of(cell: tuple[int, Cell]) -> str | None:
        character, ink, _ = cell[1]
        return None if character in " ▀" + BARS or character in BORDERS else ink

    for ink, group in itertools.groupby(enumerate(row), ink_of):
        if ink:
            run = list(group)
            text = html.escape("".join(cell[0] for _, cell in run))
            yield f'<text x="{run[0][0] * CELL_WIDTH}" y="{y + 12}" fill="{ink}">{text}</text>'


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    rows = list(zip(cells(capture(sys.argv[1])), itertools.count(0, CELL_HEIGHT)))
    width, height = COLUMNS * CELL_WIDTH, ROWS * CELL_HEIGHT
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="13.3" shape-rendering="crispEdges">'
    )
    print(rectangle(0, 0, width, height, BACKGROUND))
    for draw in (shapes, words):
        for row, y in rows:
            print("".join(draw(row, y)))
    print("</svg>")


if __name__ == "__main__":
    main()
