"""Tables that read well both on a terminal and as Markdown."""

from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints the first column flush left and the others flush right."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print(f"\n## {title}\n")
    for first, *rest in cells:
        padded = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print("| " + " | ".join(padded) + " |", flush=True)
