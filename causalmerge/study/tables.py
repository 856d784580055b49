"""Reads a table block by block, so that a large file is never in memory as text."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from causalmerge import progress
from causalmerge.arrays import Floats, Ints
from causalmerge.errors import InputError
from causalmerge.study.cells import MISSING, number_in, plain_numbers
from causalmerge.study.files import File
from causalmerge.study.layout import Layout, find_layout, records
from causalmerge.study.names import quoted, tidy
from causalmerge.study.spec import DatasetSpec

BLOCK = 1 << 22  # characters
HEAD_ROWS = 40  # from which the layout is found
MOST_LINE = 1 << 22
LARGE_FILE = 1 << 24  # bytes from which pandas' faster parser repays its import
Texts = NDArray[np.object_]
Cells = dict[int, Sequence[str]]  # by column


@dataclass
class Block:
    """Rows by columns. Where a cell is a word, its value is NaN."""

    values: Floats
    lines: Ints  # of each row in its file
    words: dict[int, Texts] = field(default_factory=dict)  # by column; empty where the cell is no word

    def __len__(self) -> int:
        return len(self.values)

    def extremes(self) -> tuple[Floats, Floats]:
        """The least and the greatest number of each column."""
        return np.fmin.reduce(self.values), np.fmax.reduce(self.values)

    def rows(self, chosen: Any) -> "Block":
        return Block(self.values[chosen], self.lines[chosen], {at: words[chosen] for at, words in self.words.items()})

    def columns(self, chosen: Sequence[int]) -> "Block":
        if list(chosen) == list(range(self.values.shape[1])):
            return self
        words = {new: self.words[old] for new, old in enumerate(chosen) if old in self.words}
        return Block(self.values.take(chosen, axis=1), self.lines, words)

    def filled(self, columns: Cells, decimal: str = ".") -> "Block":
        """Itself, with these columns read from the text of their cells."""
        for at, cells in columns.items():
            try:
                self.values[:, at] = plain_numbers(cells, decimal)
            except ValueError:
                numbers = {cell: number_in(cell, decimal) for cell in set(cells)}
                self.values[:, at] = np.array(list(map(numbers.get, cells)), float)
                if None in numbers.values():
                    words = {cell: tidy(cell) if number is None else "" for cell, number in numbers.items()}
                    self.words[at] = np.array(list(map(words.get, cells)), object)
        return self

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

    def __init__(self, file: File, spec: DatasetSpec) -> None:
        self.file, self.label = file, file.label
        with file.open() as stream:
            head, rows = [self._line(stream) for _ in range(spec.skip or 0)], 0
            while rows < HEAD_ROWS and len(head) < 2000 and (line := self._line(stream)):
                head.append(line)
                rows += bool(line.strip()) and not line.startswith("#")
        self.layout: Layout = find_layout(head, file.label, spec)
        self.names = self.layout.names

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        large = (size := self.file.path.stat().st_size) > LARGE_FILE
        steps = -(-size // BLOCK) if self.file.path.suffix.lower() != ".gz" else None
        shown = progress.task(f"Reading {self.label}", steps) if large else progress.silent(self.label, steps)
        with self.file.open() as stream, shown as advance:
            for _ in range(above := self.layout.skip):
                self._line(stream)
            while text := stream.read(BLOCK) + self._line(stream):
                for _ in range(100):  # a quoted cell may hold line ends
                    if '"' not in text or text.count('"') % 2 == 0:
                        break
                    text += self._line(stream)
                body = text.rstrip("\n")
                lines = np.arange(above + 1, above + body.count("\n") + 2)
                block = self._regular(body, lines, columns, large) if body.strip() else None
                yield self._by_row(text, above, columns) if block is None else block
                above = int(lines[-1]) + len(text) - len(body) - 1
                advance(1)

    def _line(self, stream: TextIO) -> str:
        if len(line := stream.readline(MOST_LINE)) == MOST_LINE:
            raise InputError(f"{self.label} has a line longer than the limit of {MOST_LINE:,} characters.")
        return line

    def _regular(self, text: str, lines: Ints, columns: Sequence[int], large: bool) -> Block | None:
        """The whole block in one library call, where it has one full row a line and text only where the head has."""
        delimiter, width, textual = self.layout.delimiter, len(self.names), self.layout.worded
        if self.layout.decimal == ",":
            if "." in text or delimiter == "," or textual:
                return None
            text = text.replace(",", ".")
        if textual and delimiter != " " and '"' in text and f'{delimiter} "' in text:
            return None
        try:
            values, texts = (_with_pandas if large else _with_numpy)(text, delimiter, width, textual)
        except ValueError:
            return None
        if values.shape != (len(lines), width):
            return None
        return (
            Block(values, lines).columns(columns).filled({at: texts[c] for at, c in enumerate(columns) if c in texts})
        )

    def _by_row(self, text: str, above: int, columns: Sequence[int]) -> Block:
        """Slower, but it passes over empty rows and can name the line of a fault."""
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
        block = Block(np.empty((len(lines), len(columns))), np.array(lines, int))
        return block.filled({at: table[column] for at, column in enumerate(columns)}, self.layout.decimal)


def _with_numpy(text: str, delimiter: str, width: int, textual: frozenset[int]) -> tuple[Floats, Cells]:
    kinds = [(str(at), object if at in textual else float) for at in range(width)] if textual else float
    options: dict[str, Any] = {"comments": None, "quotechar": '"', "ndmin": 1 if textual else 2}
    options["delimiter"] = None if delimiter == " " else delimiter
    try:
        rows = np.loadtxt(text.split("\n"), kinds, **options)
    except ValueError:
        rows = np.loadtxt(_with_nan(text, delimiter).split("\n"), kinds, **options)
    if not textual:
        return rows, {}
    values = np.column_stack([np.empty(len(rows)) if at in textual else rows[str(at)] for at in range(width)])
    return values, {at: rows[str(at)].tolist() for at in textual}


def _with_nan(text: str, delimiter: str) -> str:
    """The commonest missing marks written as NumPy reads them."""
    text = f"\n{text}\n"
    sides = [(delimiter, delimiter)] * 2 + [("\n", delimiter), (delimiter, "\n")]  # twice, for marks side by side
    for mark in ("NA", "?") if delimiter == " " else ("", "NA", "?"):
        for left, right in sides if mark in text else ():
            text = text.replace(left + mark + right, left + "nan" + right)
    return text[1:-1]


def _with_pandas(text: str, delimiter: str, width: int, textual: frozenset[int]) -> tuple[Floats, Cells]:
    import pandas as pd

    frame = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+" if delimiter == " " else delimiter,
        header=None,
        dtype={at: object if at in textual else float for at in range(width)} if textual else float,
        na_values=MISSING,
        keep_default_na=False,
    )
    padded = frame.iloc[:, -1].isna().any() and text.count(delimiter) != len(frame) * (width - 1)
    if frame.shape[1] != width or padded:  # pandas fills short rows up in silence
        raise ValueError("ragged rows")
    texts = {at: frame[at].fillna("").tolist() for at in textual}
    for at in textual:
        frame[at] = math.nan
    return np.require(frame.to_numpy(), float, "W"), texts


class FrameTable:
    """A pandas DataFrame."""

    def __init__(self, frame: Any, name: str) -> None:
        self.frame, self.label = frame, f"The frame {quoted(name)}"
        if not hasattr(frame, "iloc") or frame.ndim != 2:
            raise InputError(f"{self.label} is a {type(frame).__name__}, not a DataFrame.")
        self.names = tuple(tidy(str(column)) for column in frame.columns)

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        frame, lines = self.frame.iloc[:, list(columns)], np.arange(1, len(self.frame) + 1)
        numeric, values = np.array([kind.kind in "iuf" for kind in frame.dtypes]), np.empty(frame.shape)
        values[:, numeric] = frame.iloc[:, numeric].to_numpy(float, na_value=math.nan)
        others = {at: frame.iloc[:, at] for at in np.flatnonzero(~numeric).tolist()}
        yield Block(values, lines).filled({at: c.astype(str).where(c.notna(), "").tolist() for at, c in others.items()})
