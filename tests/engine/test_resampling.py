import os
import socket
import time
from dataclasses import replace
from functools import partial

import pytest

from causalmerge.engine import resampling
from causalmerge.engine.resampling import on_cluster, over_resamples
from causalmerge.errors import InputError
from causalmerge.simulation.studies import Design, simulate
from causalmerge.study.settings import Settings

SLOW = 60  # seconds: an estimate that makes workers worth starting


def study_with(jobs):
    return replace(simulate(Design(variables=4, rows=200)).study, settings=Settings(jobs=jobs))


def total(study):
    return float(study.datasets[0].source.values.sum())


def total_and_process(study):
    return total(study), os.getpid()


def nested(study):
    return os.getpid(), over_resamples(lambda _: os.getpid(), study, 4, "inner", SLOW)


def die_once(marker, study):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        time.sleep(0.02)
        return total_and_process(study)
    os._exit(1)


def test_workers_give_the_same_results_in_the_same_order():
    alone, shared = (over_resamples(total_and_process, study_with(jobs), 6, "", SLOW) for jobs in (1, 2))
    assert [value for value, _ in alone] == [value for value, _ in shared]
    assert len({value for value, _ in alone}) == 6
    assert {process for _, process in alone} == {os.getpid()}
    assert os.getpid() not in {process for _, process in shared}


def test_short_jobs_start_no_workers(monkeypatch):
    monkeypatch.setattr(resampling, "WORKER_START", SLOW)
    assert {process for _, process in over_resamples(total_and_process, study_with(2), 9, "")} == {os.getpid()}


def test_jobs_that_prove_long_move_to_workers(monkeypatch):
    monkeypatch.setattr(resampling, "WORKER_START", 1e-9)
    here = [process == os.getpid() for _, process in over_resamples(total_and_process, study_with(2), 5, "")]
    assert here == [True, False, False, False, False]


def test_resampling_inside_a_resample_stays_in_its_worker():
    assert all(set(inner) == {outer} for outer, inner in over_resamples(nested, study_with(2), 2, "", SLOW))


def test_a_dask_cluster_gives_the_same_results_though_a_worker_dies(tmp_path, command):
    from distributed import LocalCluster

    study, marker = study_with(1), tmp_path / "died"
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster:
        with on_cluster(cluster.scheduler_address):
            found = over_resamples(partial(die_once, marker), study, 12, "")
        line = "pc specs/pc.yaml --bootstrap 4 --json"
        assert command(line, "--scheduler", cluster.scheduler_address).stdout == command(line).stdout
    assert marker.exists()
    assert [value for value, _ in found] == over_resamples(total, study, 12, "")
    assert os.getpid() not in {process for _, process in found}


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr(resampling, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:  # bound but not listening, so nothing else can answer there
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler"), on_cluster(address):
            pytest.fail("connected")
