"""Rows that are not independent draws."""

from causalmerge.study.drafts import Draft, Reading
from causalmerge.study.model import Variable


def weigh_rows(drafts: list[Draft], variables: dict[str, Variable], reading: Reading) -> None:
    pass
