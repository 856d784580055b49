import os
import subprocess
import time
from pathlib import Path

import pytest

from causalmerge.report.files import make_rule


@pytest.fixture
def stale(project):
    """Write a Makefile with the rule for a fresh target, and return a way to ask Make whether it is out of date."""

    def prepare(inputs, globs=()):
        Path("target").touch()
        Path("Makefile").write_text("target:\n\ttouch $@\n" + make_rule([Path("target")], inputs, globs))
        return lambda: {0: False, 1: True}[subprocess.run(["make", "--question"], check=False).returncode]

    return prepare


def written(name, age):
    path = Path(name)
    path.touch()
    os.utime(path, (time.time() - age,) * 2)
    return path


@pytest.mark.parametrize("mark", [*" #$=:;%|*?()'\\é", "[b]"])
def test_make_follows_a_file_of_any_name(mark, stale):
    data = written(f"a{mark}b.csv", 60)
    out_of_date = stale([data])
    assert not out_of_date()
    written(data, -60)
    assert out_of_date()
    data.unlink()
    assert out_of_date()


def test_make_notices_a_new_file_under_a_glob(stale):
    out_of_date = stale([written("site 1.csv", 60)], [Path("site *.csv")])
    assert not out_of_date()
    written("site 2.csv", -60)
    assert out_of_date()


def test_make_follows_a_path_through_a_linked_folder(stale):
    Path("link").symlink_to("sample_data/farms")
    assert not stale([written("link/../data.csv", 60)])()
