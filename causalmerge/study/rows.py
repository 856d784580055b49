"""From a table's cells to drafts: missing marks, stray text, identifiers, and streaming of large files."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from causalmerge import progress
from causalmerge.arrays import Floats
from causalmerge.errors import InputError
from causalmerge.study.cells import DASHES, number_in
from causalmerge.study.coding import MOST_INFERRED, MOST_LEVELS, distinct_counts, transform
from causalmerge.study.drafts import Draft, Reading
from causalmerge.study.names import Names, fold, listed, quoted
from causalmerge.study.sources import Moments
from causalmerge.study.spec import DatasetSpec
from causalmerge.study.splitting import split, split_columns
from causalmerge.study.tables import Block, FrameTable, TextTable

STREAM_FROM = 8_000_000  # cells
KEPT_ROWS = 20_000  # of a streamed file, for the checks
_WITH_UNIT = re.compile(r"[<>~$€£(]?\s*[-+]?[$€£]?\d[\d.,' ]*(?:[%€$£)]| ?[^\W\d][^\d]{0,5})?")
_IDENTIFIER = re.compile(
    r"(.*[ _.-])?(id|index|idx)|.*[a-z](ID|Id)|id[ _.-].*|row(num|s)?|subject|patient|participant|sample|time_?stamp",
    re.I,
)
Source = TextTable | FrameTable


def table_drafts(name: str, table: Source, spec: DatasetSpec, reading: Reading) -> list[Draft]:
    keys = split_columns(spec, Names(filter(None, table.names), f"a column of {table.label}"))
    draft, chosen = reading.draft(name, table.label, table.names, spec, unread=keys)
    if not chosen:
        raise InputError(f"{table.label} has no column left to read. Check `measured` and `unobserved`.")
    cleaner = _Cleaner(table, draft, chosen, [table.names.index(key) for key in keys], reading)
    if any(not name for name in table.names[1:-1]) and spec.measured is None:
        reading.warnings.append(f"{table.label}: columns without a name are not read.")
    rows = cleaner.read(stream=spec.split is None and not reading.spec.test.ranks)
    if rows is None:
        return [draft]
    size = len(draft.columns)
    draft.rows = rows.columns(range(size))
    _settle_words(draft, table.unit, reading)
    _drop_identifiers(draft, reading)
    return split(draft, rows.columns(range(size, size + len(keys))), table.unit) if spec.split else [draft]


class _Cleaner:
    """Gives a table's blocks with the user's missing marks applied and infinities refused."""

    def __init__(self, table: Source, draft: Draft, chosen: list[int], keys: list[int], reading: Reading) -> None:
        self.table, self.draft, self.reading = table, draft, reading
        self.positions, self.names = chosen + keys, list(draft.columns)
        self.marks = {}
        for at, name in enumerate(self.names):
            if marks := (*(draft.spec.missing or ()), *reading.variable(name).missing):
                numbers = [number_in(mark.replace(".inf", "inf")) for mark in marks]
                self.marks[at] = [number for number in numbers if number is not None], set(map(fold, marks))

    def blocks(self) -> Iterator[Block]:
        for block in self.table.blocks(self.positions):
            for at, (numbers, words) in self.marks.items():
                block.values[np.isin(block.values[:, at], numbers), at] = math.nan
                if at in block.words:
                    _erase(block, at, {word for word in set(block.words[at]) if fold(word) in words})
            if not np.isfinite(block.values).all():
                for row, at in np.argwhere(np.isinf(block.values[:, : len(self.names)]))[:1]:
                    raise InputError(
                        f"{self.table.label}, {self.table.unit} {block.lines[row]}: {self.names[at]} is infinite. "
                        f"Mend it, or treat it as missing with `missing: [{block.values[row, at]}]`."
                    )
            yield block

    def read(self, stream: bool) -> Block | None:
        """All rows, or None where the draft has taken their moments in their place."""
        blocks, rest, count = [], self.blocks(), 0
        for block in rest:
            blocks.append(block)
            count += len(block)
            if stream and count * len(self.names) > STREAM_FROM and count > 2 * len(self.names):
                return None if self._streamed(blocks, rest) else self.read(stream=False)
        if not count:
            raise InputError(f"{self.table.label} has no rows.")
        return Block.joined(blocks)

    def _streamed(self, first: list[Block], rest: Iterator[Block]) -> bool:
        trial = Draft(**vars(self.draft))
        trial.rows = head = Block.joined(first).rows(np.arange(min(KEPT_ROWS, sum(map(len, first)))))
        notes = Reading(self.reading.spec, self.reading.folder)
        _drop_identifiers(trial, notes)
        head, kept = trial.rows, [self.names.index(name) for name in trial.columns]
        counts, types = distinct_counts(head.values), [notes.declared(name) for name in trial.columns]
        few = np.array([count <= MOST_INFERRED and kind is None for count, kind in zip(counts, types, strict=True)])
        if "discrete" in types or (few & (counts > 1)).any():
            return False
        blocks = (block.columns(kept) for block in chain(first, rest))
        with progress.task(f"Reading {self.table.label}") as advance:
            trial.moments = _accumulated((advance(1), transform(trial, block, notes))[1] for block in blocks)
        if trial.moments is None or trial.moments.covariance.diagonal()[few].any():
            return False
        transform(trial, head, notes)
        vars(self.draft).update(vars(trial))
        self.reading.warnings += notes.warnings
        return True


def _accumulated(parts: Iterable[Floats]) -> Moments | None:
    """In one pass, or None if a cell is missing. Sums are taken around typical values, which huge offsets need."""
    rows = 0
    for values in filter(len, parts):
        if not rows:
            centre = np.median(values[:101], axis=0)
            sums, products = np.zeros(len(centre)), np.zeros((len(centre), len(centre)))
        deviations = values - centre
        sums += np.ones(len(values)) @ deviations
        if np.isnan(sums).any():
            return None
        products += deviations.T @ deviations
        rows += len(values)
    return Moments(rows, (products - np.outer(sums, sums) / rows) / (rows - 1), centre + sums / rows)


def _erase(block: Block, at: int, unwanted: set[str] | frozenset[str]) -> None:
    block.words[at] = np.array(["" if word in unwanted else word for word in block.words[at]], object)
    if not any(block.words[at]):
        del block.words[at]


def _settle_words(draft: Draft, unit: str, reading: Reading) -> None:
    """Refuse text in a column of numbers. What is left in `words` are levels."""
    rows = draft.rows
    assert rows is not None
    for at, words in list(rows.words.items()):
        name, distinct = draft.columns[at], set(words) - {""}
        numbers = rows.values[:, at][~np.isnan(rows.values[:, at])]
        if distinct <= DASHES:
            _erase(rows, at, DASHES)
            continue
        if (declared := reading.declared(name)) == "discrete":
            continue
        strays = np.flatnonzero([word != "" and word not in DASHES for word in words])
        amounts = len(distinct) > 10 and all(map(_WITH_UNIT.fullmatch, distinct - DASHES))
        numeric = len(numbers) >= len(strays) or len(np.unique(numbers)) > max(10, len(distinct))
        if declared or ((amounts or numeric) and not _IDENTIFIER.fullmatch(name)):
            word = words[strays[0]]
            raise InputError(
                f"{draft.label}, {unit} {rows.lines[strays[0]]}: {quoted(word)} in the column {quoted(name)} is not a "
                "plain number. Mend the cell or, under `variables`, list it as `missing` or say `type: discrete`."
            )


def _drop_identifiers(draft: Draft, reading: Reading) -> None:
    """Leave out what names or counts the rows, unless the spec asks for it."""
    rows = draft.rows
    assert rows is not None
    if draft.spec.measured is not None:
        return
    first, steps = rows.values[:12], np.diff(rows.values[:12], axis=0)
    whole, even = first % 1 == 0, np.abs(steps - steps[:1]) < 1e-3 * np.abs(steps[:1])
    suspects = {*np.flatnonzero(whole.all(axis=0) | even.all(axis=0)).tolist(), *rows.words}
    found = [
        name
        for at, name in enumerate(draft.columns)
        if (at in suspects or _IDENTIFIER.fullmatch(name))
        and name not in draft.intervened
        and not reading.declared(name)
        and _identifies(name, rows, at)
    ]
    if found:
        draft.keep([at for at, name in enumerate(draft.columns) if name not in found])
        reading.warnings.append(
            f"{draft.label}: {listed(found)} left out as naming or counting the rows. List a real variable under "
            "`measured`, or give it a `type`."
        )


def _identifies(name: str, rows: Block, at: int) -> bool:
    values, named = rows.values[:, at], bool(_IDENTIFIER.fullmatch(name))
    if at in rows.words:
        count = len(set(rows.words[at]) - {""}) + len(np.unique(values[~np.isnan(values)]))
        return count > max(len(rows) / 2, 9) or (named and count > MOST_LEVELS) or count == len(rows) > 4
    if len(rows) < (3 if named else 10) or (not named and len(set(values[:50].tolist())) < min(len(rows), 50)):
        return False
    steps, ordered = np.diff(values), np.diff(np.sort(values))
    counts = (ordered == 1).all() or (np.abs(steps - steps[0]) < 1e-3 * abs(steps[0])).all()
    whole = (values % 1 == 0).all()
    rising = (steps > 0).all() and whole and len(rows) >= 30 and np.median(steps) == 1  # a counter with rows removed
    many = np.count_nonzero(ordered) >= min(len(rows) - 1, MOST_INFERRED)
    return bool(counts or rising or (named and many and (whole or (steps > 0).all())))
