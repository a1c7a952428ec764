"""What `compare` and `capacity` share in the terminal."""

from collections.abc import Container, Sequence

from rich.cells import cell_len


def as_columns(rows: Sequence[Sequence[str]], left: Container[int]) -> list[str]:
    """Columns are set to the right, but for those whose place is in `left`."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        space = " " * (widths[place] - cell_len(cell))
        return cell + space if place in left else space + cell

    return ["  " + "  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]
