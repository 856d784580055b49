"""Reads a table block by block, so that a large file is never in memory as text."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from causalmerge.arrays import Floats, Ints
from causalmerge.errors import InputError
from causalmerge.study.cells import MISSING, number_in
from causalmerge.study.files import File
from causalmerge.study.layout import Layout, find_layout, records
from causalmerge.study.names import quoted, tidy
from causalmerge.study.spec import DatasetSpec

BLOCK = 1 << 22  # characters
MOST_LINE = 1 << 22
LARGE_FILE = 1 << 25  # bytes from which pandas' faster parser repays its import
Texts = NDArray[np.object_]


@dataclass
class Block:
    """Rows by columns. Where a cell is a word, its value is NaN."""

    values: Floats
    lines: Ints  # of each row in its file
    words: dict[int, Texts] = field(default_factory=dict)  # by column; empty where the cell is no word

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, chosen: Any) -> "Block":
        return Block(self.values[chosen], self.lines[chosen], {at: words[chosen] for at, words in self.words.items()})

    def columns(self, chosen: Sequence[int]) -> "Block":
        if list(chosen) == list(range(self.values.shape[1])):
            return self
        words = {new: self.words[old] for new, old in enumerate(chosen) if old in self.words}
        return Block(self.values.take(chosen, axis=1), self.lines, words)

    @classmethod
    def joined(cls, blocks: list["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        words = {
            at: np.concatenate([block.words.get(at, np.full(len(block), "", object)) for block in blocks])
            for at in {at for block in blocks for at in block.words}
        }
        return cls(np.concatenate([b.values for b in blocks]), np.concatenate([b.lines for b in blocks]), words)


class TextTable:
    """A delimited file."""

    unit = "line"

    def __init__(self, file: File, spec: DatasetSpec) -> None:
        self.file, self.label = file, file.label
        with file.open() as stream:
            head = [self._line(stream) for _ in range(spec.skip or 0)]
            for _ in range(100):
                head.append(self._line(stream))
                if len(head) > 12 and len(head[-1]) > 1000:  # a few wide rows tell as much as many narrow ones
                    break
        self.layout: Layout = find_layout(head, file.label, spec)
        self.names = self.layout.names

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        large = self.file.path.stat().st_size > LARGE_FILE
        with self.file.open() as stream:
            for _ in range(above := self.layout.skip):
                self._line(stream)
            while text := stream.read(BLOCK) + self._line(stream):
                for _ in range(100):  # a quoted cell may hold line ends
                    if '"' not in text or text.count('"') % 2 == 0:
                        break
                    text += self._line(stream)
                body = text.rstrip()
                lines = np.arange(above + 1, above + body.count("\n") + 2)
                values = self._numbers(body, len(lines), large) if body else None
                yield self._cells(text, above, columns) if values is None else Block(values, lines).columns(columns)
                above = int(lines[-1]) + text.count("\n", len(body)) - 1

    def _line(self, stream: TextIO) -> str:
        if len(line := stream.readline(MOST_LINE)) == MOST_LINE:
            raise InputError(f"{self.label} has a line longer than the limit of {MOST_LINE:,} characters.")
        return line

    def _numbers(self, text: str, rows: int, large: bool) -> Floats | None:
        """The whole block in one library call, where it is nothing but full rows of numbers."""
        delimiter, width = self.layout.delimiter, len(self.names)
        if self.layout.decimal == ",":
            if "." in text or delimiter == ",":
                return None
            text = text.replace(",", ".")
        try:
            if large:
                import pandas as pd

                options = {"header": None, "dtype": float, "na_values": MISSING, "keep_default_na": False}
                separator = r"\s+" if delimiter == " " else delimiter
                values = pd.read_csv(io.BytesIO(text.encode()), sep=separator, **options).to_numpy(copy=True)
            else:
                blanks = None if delimiter == " " else delimiter
                values = np.loadtxt(text.split("\n"), delimiter=blanks, comments=None, ndmin=2)
        except ValueError:
            return None
        padded = np.isnan(values[:, -1]).any() and (delimiter == " " or text.count(delimiter) != rows * (width - 1))
        return values if values.shape == (rows, width) and not padded else None

    def _cells(self, text: str, above: int, columns: Sequence[int]) -> Block:
        lines, rows, width = [], [], len(self.names)
        for line, cells in records(io.StringIO(text), self.layout.delimiter, self.label, above):
            if len(cells) != width:
                if cells[0].startswith("#") or cells == ["\x1a"]:
                    continue
                if any(map(str.strip, cells[width:])) or any(self.names[len(cells) :]):
                    raise InputError(
                        f"{self.label}, line {line} has {len(cells)} cells, but there are {width} columns. Mend or "
                        f"remove the row that starts with {quoted(cells[0])}."
                    )
                cells = (cells + [""] * width)[:width]
            lines.append(line)
            rows.append(cells)
        table = list(zip(*rows, strict=True)) or [()] * width
        return block_of([table[at] for at in columns], np.array(lines, int), self.layout.decimal)


class FrameTable:
    """A pandas DataFrame."""

    unit = "row"

    def __init__(self, frame: Any, name: str) -> None:
        self.frame, self.label = frame, f"The frame {quoted(name)}"
        if not hasattr(frame, "iloc") or frame.ndim != 2:
            raise InputError(f"{self.label} is a {type(frame).__name__}, not a DataFrame.")
        self.names = tuple(tidy(str(column)) for column in frame.columns)

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        frame, lines = self.frame.iloc[:, list(columns)], np.arange(1, len(self.frame) + 1)
        numeric = [kind.kind in "iuf" for kind in frame.dtypes]
        others = [at for at, is_numeric in enumerate(numeric) if not is_numeric]
        cells = [frame.iloc[:, at].astype(str).where(frame.iloc[:, at].notna(), "").tolist() for at in others]
        rest, values = block_of(cells, lines, "."), np.empty(frame.shape)
        values[:, numeric] = frame.iloc[:, numeric].to_numpy(float, na_value=math.nan)
        values[:, others] = rest.values
        yield Block(values, lines, {others[at]: words for at, words in rest.words.items()})


_AS_NAN = dict.fromkeys(MISSING, "nan")


def block_of(columns: Sequence[Sequence[str]], lines: Ints, decimal: str) -> Block:
    block = Block(np.empty((len(lines), len(columns))), lines)
    for at, cells in enumerate(columns):
        try:
            if decimal == "," or "_" in "".join(cells):  # Python would read the label 1_2 as 12
                raise ValueError
            block.values[:, at] = list(map(float, map(_AS_NAN.get, cells, cells)))
        except ValueError:
            numbers = {cell: number_in(cell, decimal) for cell in set(cells)}
            block.values[:, at] = np.array(list(map(numbers.get, cells)), float)
            if None in numbers.values():
                words = {cell: tidy(cell) if number is None else "" for cell, number in numbers.items()}
                block.words[at] = np.array(list(map(words.get, cells)), object)
    return block
