"""Bars and a burndown, in characters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from board_mcp.cli.style import Line, Span

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_HEIGHT = 10
_WIDEST_DAY = 8


def bar(part: float, whole: float, cells: int, colour: str = "blue") -> Span:
    return "█" * (max(round(cells * part / whole), 1) if part > 0 else 0), colour


def meter(part: float, whole: float, cells: int) -> list[Span]:
    filled = int(cells * part / whole) if whole else 0
    return [("█" * filled, "green"), ("░" * (cells - filled), "dim")]


def sparkline(values: Sequence[float], top: float, cells_each: int) -> str:
    return "".join(
        ("·" if value <= 0 else _EIGHTHS[max(round(8 * value / top), 1)]) * cells_each for value in values
    )


def burndown(
    days: Sequence[str], remaining: Sequence[float], ideal: Sequence[float], cells: int
) -> Iterator[Line]:
    """A column for what was left each evening, and dots for the ideal."""
    top = max([*remaining, *ideal, 1])
    margin = len(f"{top:,.0f}")
    each = max(min((cells - margin - 2) // len(days), _WIDEST_DAY), 1)
    body = max(each - 1, 1)
    for level in reversed(range(_HEIGHT)):
        label = f"{top:,.0f}" if level == _HEIGHT - 1 else ""
        row: list[Span] = [(f"{label:>{margin}} {'┤' if label else '│'}", "dim")]
        for at, target in enumerate(ideal):
            left = remaining[at] if at < len(remaining) else 0
            eighths = max(round(left * _HEIGHT * 8 / top), int(left > 0)) - level * 8
            block = _EIGHTHS[min(max(eighths, 0), 8)]
            colour = "yellow" if left > target else "green"
            if min(int(target * _HEIGHT / top), _HEIGHT - 1) == level:
                before = (body - 1) // 2
                row += [(block * before, colour), ("•", "bold"), (block * (body - 1 - before), colour)]
            else:
                row.append((block * body, colour))
            row.append((" " * (each - body), ""))
        while not row[-1][0].strip():
            row.pop()
        yield row
    yield [(f"{0:>{margin}} └{'─' * each * len(days)}", "dim")]
    stride = -(-6 // each)
    labels = "".join(day[5:].ljust(stride * each) for day in days[::stride])
    yield [(" " * (margin + 2) + labels[: max(cells - margin - 2, 0)].rsplit(" ", 1)[0].rstrip(), "dim")]
