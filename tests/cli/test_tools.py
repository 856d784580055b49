import json
import subprocess
from pathlib import Path

import pytest

import causalmerge
from causalmerge.report.formats import ENDINGS
from tests.results import overlapping

COHORTS = " ".join(f"sample_data/cohorts/{name}.csv" for name in ("clinic", "imaging", "survey"))


def test_render_gives_the_bytes_that_the_search_wrote(command):
    def outputs(folder):
        return " ".join(f"-o {folder}/r{ending}" for ending in ENDINGS)

    searched = command(f"pc specs/pc.yaml --bootstrap 2 {outputs('first')}")
    command(f"render first/r.json {outputs('again')}")
    assert all(Path(f"first/r{e}").read_bytes() == Path(f"again/r{e}").read_bytes() for e in ENDINGS)
    assert command("render first/r.json").stdout == searched.stdout


def test_an_export_says_when_it_is_one_graph_of_many(command):
    causalmerge.save(overlapping(), "r.json")
    assert "graph 1 of the 4" in command("render r.json -o first.txt").stderr
    command("render r.json --graph 3 -o third.txt")
    assert "D <-> E" in Path("third.txt").read_text()
    assert "no graph 5" in command("render r.json --graph 5 -o g.txt", status=2).stderr


@pytest.mark.parametrize(("name", "caveat"), [("sat-search", "one graph that fits"), ("lininf", "that are present")])
def test_an_export_says_what_it_holds(name, caveat, command, sample_result):
    causalmerge.save(sample_result(name), "r.json")
    assert caveat in command("render r.json -o graph.txt").stderr


@pytest.mark.parametrize("target", ["r.json", "sample_data/farms/hill.csv"])
def test_render_overwrites_neither_the_result_nor_its_data(command, target):
    command("pc specs/pc.yaml -o r.json")
    assert "is an input" in command(f"render r.json -o {target}", status=2).stderr


def test_init_then_check_and_no_spec_is_lost(command):
    command(f"init {COHORTS} -o mine/study.yaml")
    shown = command("check mine/study.yaml").stdout
    assert "7 variables, 3 datasets, 4,500 rows" in shown
    assert "iod" in shown
    assert len(json.loads(command("check mine/study.yaml --json").stdout)["inputs"]) == 3
    assert "--force" in command(f"init {COHORTS} -o mine/study.yaml", status=2).stderr
    command(f"init {COHORTS} -o mine/study.yaml --force")


def test_summaries_give_the_graph_of_the_rows(command):
    assert "hill, plain, valley" in command("summarize specs/pc.yaml", status=2).stderr
    for farm in ("hill", "plain", "valley"):
        command(f"summarize specs/pc.yaml --dataset {farm} -o shared/{farm}.json")
    rows, moments = (command(f"pc {data} --json") for data in ("sample_data/farms/spec.yaml", "shared/*.json"))
    assert json.loads(rows.stdout)["graphs"] == json.loads(moments.stdout)["graphs"]


def test_compare(command):
    command("pc specs/pc.yaml -o r.json")
    assert json.loads(command("compare r.json sample_data/farms/truth.txt --json").stdout)["class_shd"] == 0
    command("pc specs/pc.yaml --alpha 1e-200 -o strict.json", status=4)
    assert "Statuses that changed" in command("compare strict.json r.json").stdout


def test_bash_completes_commands_and_flags(project):
    def completed(*words):
        script = f"""eval "$(causalmerge completion bash)"
            COMP_WORDS=(causalmerge {" ".join(words)}); COMP_CWORD={len(words)}
            _causalmerge_completion causalmerge; echo "${{COMPREPLY[@]}}" """
        return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert completed("sat") == ["sat-search"]
    assert completed("iod", "--boo") == ["--bootstrap"]
