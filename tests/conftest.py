import os
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import causalmerge
from causalmerge.cli import cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def sample_result(root):
    """The result of a command on its sample spec, computed once."""
    return cache(lambda command: causalmerge.run(command, root / "specs" / f"{command}.yaml", {"jobs": 1}))


@pytest.fixture
def project(root, tmp_path, monkeypatch):
    """Work in a scratch copy of the specs, the sample data and the Makefile, with the command on PATH."""
    for folder in ("specs", "sample_data"):
        shutil.copytree(root / folder, tmp_path / folder)
    shutil.copy(root / "Makefile", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for inherited in ("MAKEFLAGS", "MAKELEVEL", "FORCE_COLOR"):
        monkeypatch.delenv(inherited, raising=False)
    return tmp_path


@pytest.fixture
def command(project):
    """Run a command line in this process, check its exit status and return what it printed."""

    def run(line, *more, status=0):
        outcome = CliRunner().invoke(cli, [*line.split(), *map(str, more)])
        assert outcome.exit_code == status, outcome.output
        return outcome

    return run
