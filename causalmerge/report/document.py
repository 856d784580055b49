"""The result document."""

import json

from causalmerge.report.plain import plain
from causalmerge.result.model import Result


def to_json(result: Result) -> str:
    document = {"format": 1, **plain(result)}
    del document["findings"]
    return json.dumps({**document, **plain(result.findings)}) + "\n"
