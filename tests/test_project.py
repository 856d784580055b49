import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np

STUDIES = "cohorts", "farms", "pathway", "sleep"


def test_the_wheel_holds_the_whole_package_and_runs_outside_the_checkout(root, project):
    source = project / "source"
    shutil.copytree(root / "causalmerge", source / "causalmerge", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(root / name, source)
    files = {path.relative_to(source).as_posix() for path in source.glob("causalmerge/**/*") if path.is_file()}
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(project.glob("*.whl"))) as wheel:
        assert files - set(wheel.namelist()) == set()
        wheel.extractall("installed")
    use = "import causalmerge as c; c.save(c.run('pc', 'specs/pc.yaml'), 'r.html'); print(c.__file__)"
    place = subprocess.check_output(
        [sys.executable, "-c", use], env=os.environ | {"PYTHONPATH": "installed"}, text=True
    )
    assert "installed" in place
    assert "function layout(" in Path("r.html").read_text()


def test_the_sample_data_are_what_the_generator_draws(root, project):
    tables = [path for study in STUDIES for path in Path("sample_data", study).glob("*.csv") if path.stem != "effects"]
    for table in tables:
        table.unlink()
    subprocess.run(["make", "sample-data", "CAUSALMERGE=causalmerge"], check=True, capture_output=True)
    assert len(tables) == 14
    for table in tables:
        drawn, shipped = (np.loadtxt(path, delimiter=",", skiprows=1) for path in (table, root / table))
        np.testing.assert_allclose(drawn, shipped, rtol=1e-4)
