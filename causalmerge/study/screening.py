"""Cells, rows and columns of a table that are not measurements: stray text, missing codes, totals and identifiers."""

import re
from collections import Counter

import numpy as np

from causalmerge.errors import InputError
from causalmerge.study.cells import DASHES, label_of
from causalmerge.study.coding import MOST_INFERRED, MOST_LEVELS
from causalmerge.study.drafts import Draft, Reading
from causalmerge.study.names import fold, listed, near_pairs, quoted
from causalmerge.study.tables import Block

_MISSING_CODES = [sign * (10**digits - 1) for digits in range(2, 7) for sign in (1, -1)]
_WITH_UNIT = re.compile(r"[<>~$€£(]?\s*[-+]?[$€£]?\d[\d.,' ]*(?:[%€$£)-]| ?[^\W\d][^\d]{0,5})?")
_IDENTIFIER = re.compile(
    r"(.*[ _.-])?id|(?-i:.*[a-z]I[Dd])|id[ _.-].*|index|idx|row(num|s)?|subject|patient|participant|sample|time_?stamp",
    re.I,
)


def screen(draft: Draft, reading: Reading) -> None:
    assert draft.rows is not None
    for at in list(draft.rows.words):
        _settle_words(draft, draft.rows, at, reading)
    _drop_identifiers(draft, draft.rows, reading)
    _refuse_missing_codes(draft, draft.rows, reading)


def without_footer(rows: Block, label: str, reading: Reading) -> Block:
    """Less the rows that hold nothing, and a last row of sums or means such as spreadsheets get."""
    if np.isnan(rows.values[:, 0]).any():
        filled = ~np.isnan(rows.values).all(axis=1)
        for words in rows.words.values():
            filled[~filled] = [word != "" and word not in DASHES for word in words[~filled]]
        rows = rows if filled.all() else rows.rows(filled)
    if len(rows) <= 10:
        return rows
    above, last = rows.values[:-1, :20], rows.values[-1, :20]
    sums, counts = np.nansum(above, axis=0), (~np.isnan(above)).sum(axis=0)
    telling = ~np.isnan(last) & (np.fmax.reduce(above) > np.fmin.reduce(above)) & (last != 0)
    for kind, expected, slack in (("sums", sums, 1e-4), ("means", sums / counts.clip(1), 1e-7)):
        matches = telling & (np.abs(last - expected) <= slack * np.abs(last))
        if matches.sum() >= max(2, 0.6 * telling.sum()) and not (above[:, matches] == last[matches]).any():
            reading.warnings.append(f"{label}: the last row holds the {kind} of the columns, and is left out.")
            return rows.rows(slice(-1))
    return rows


def _settle_words(draft: Draft, rows: Block, at: int, reading: Reading) -> None:
    """Refuse text in a column of numbers. What is left in `words` are levels."""
    name, words, numbers = draft.columns[at], rows.words[at], rows.values[:, at][~np.isnan(rows.values[:, at])]
    counts = Counter({word: count for word, count in Counter(words).items() if word and word not in DASHES})
    if not counts:
        del rows.words[at]
        return
    amounts = len(counts) > 10 and all(map(_WITH_UNIT.fullmatch, counts))
    numeric = amounts or len(numbers) >= counts.total() or len(np.unique(numbers)) > 10
    if reading.declared(name) == "continuous" or (
        numeric and not reading.declared(name) and not _IDENTIFIER.fullmatch(name)
    ):
        row = next(row for row, word in enumerate(words) if word in counts)
        mend = "Mend the cell or, under `variables`, list it as `missing` or say `type: discrete`."
        if row == 0 and np.isnan(rows.values[0]).all():
            mend = "If this row holds units or a second header, remove it."
        raise InputError(
            f"{draft.at(row)}: {quoted(words[row])} in the column {quoted(name)} is no plain number. {mend}"
        )
    for pair in near_pairs(counts) if len(counts) <= MOST_LEVELS else ():
        rare, usual = sorted(pair, key=counts.__getitem__)
        if 10 * counts[rare] <= counts[usual] and fold(rare) != fold(usual):
            row = int(np.argmax(words == rare))
            reading.warnings.append(
                f"{draft.at(row)}: {quoted(rare)} is a level of its own. A slip for {quoted(usual)}?"
            )


def _refuse_missing_codes(draft: Draft, rows: Block, reading: Reading) -> None:
    """A -999 far from all other values would outweigh them in every correlation."""
    for ends in rows.extremes():
        for at in np.flatnonzero(np.isin(ends, _MISSING_CODES)).tolist():
            column, code, name = rows.values[:, at], ends[at], draft.columns[at]
            others = column[(column != code) & ~np.isnan(column)]
            meant = reading.declared(name) or name in draft.intervened
            if not meant and len(others) >= 10 and 0 < 3 * np.ptp(others) < np.abs(others - code).min():
                raise InputError(
                    f"{draft.at(int(np.argmax(column == code)))}: {label_of(code)} in the column {quoted(name)} looks "
                    f"like a code for a missing value. Say `missing: [{label_of(code)}]` or, if it is a real value, "
                    "give the variable a `type`."
                )


def _drop_identifiers(draft: Draft, rows: Block, reading: Reading) -> None:
    """Leave out what names or counts the rows, unless the spec asks for it."""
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
