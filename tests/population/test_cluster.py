"""Work on a real cluster of local processes gives the answer of one process."""

import numpy as np
import pytest
from distributed import Client, LocalCluster

import latentia
from latentia import cognitive, hier
from latentia._numerics import parallel, resident
from latentia.cli import main
from tests.oracles import populations

NORMAL = {"states": 2, "margins": "norm"}


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own


@pytest.fixture(scope="module")
def data():
    return list(populations.simulated(45, 80, seed=5).y)


@pytest.fixture(scope="module")
def alone(data):
    return latentia.fit_population(data, **NORMAL, n_jobs=1)


def assert_same(found, alone):
    assert found.log_ml == pytest.approx(alone.log_ml, abs=1e-8)
    np.testing.assert_allclose(found.fit.law.free, alone.fit.law.free, rtol=0, atol=1e-8)
    np.testing.assert_allclose(found.parameters, alone.parameters, rtol=0, atol=1e-8)


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_processes_give_the_same_population(data, alone):
    assert_same(latentia.fit_population(data, **NORMAL, n_jobs=2), alone)


def test_a_cluster_gives_the_same_population(client, data, alone):
    before = tasks_done(client)
    assert_same(latentia.fit_population(data, **NORMAL, client=client), alone)
    assert tasks_done(client) > before + 30


def test_workers_read_their_own_parquet_files(client, data, tmp_path):
    import pandas as pd

    table = pd.DataFrame({"id": np.arange(45).repeat(80), "y": np.concatenate(data)})
    table.assign(batch=table["id"] // 15).to_parquet(tmp_path, partition_cols=["batch"])
    options = {**NORMAL, "by": "id", "columns": "y"}
    found = latentia.fit_population(tmp_path, **options, client=client)
    assert_same(found, latentia.fit_population(tmp_path, **options, n_jobs=1))


def test_what_travels_in_an_iteration_does_not_grow_with_the_sequences(client, monkeypatch):
    import cloudpickle

    sent, submit = [], client.submit

    def watched(function, *arguments, **options):
        if len(arguments) == 4:  # a pass over a batch that lies there already
            *_, members, points = arguments
            sent.append(
                (
                    len(cloudpickle.dumps(arguments)) - points.nbytes - members.nbytes,
                    points[0].nbytes,
                )
            )
        return submit(function, *arguments, **options)

    largest = []
    for rows in (100, 3000):
        data = list(populations.simulated(4, rows, seed=6).y)
        with monkeypatch.context() as patch:
            patch.setattr(client, "submit", watched)
            latentia.fit_population(data, **NORMAL, client=client)
        largest.append(np.max(sent, axis=0))
        sent.clear()
    assert (largest[1] <= 1.05 * largest[0]).all()


def test_starts_sequences_and_replicates(client, data):
    here, there = (latentia.fit(data[:4], 2, copulas=None, client=c) for c in (None, client))
    assert there.log_lik == pytest.approx(here.log_lik, abs=1e-8)
    errors = [here.standard_errors("bootstrap", B=20, client=c)["se"] for c in (None, client)]
    np.testing.assert_allclose(*errors, rtol=0, atol=1e-8)
    long = list(populations.simulated(8, 30_000, seed=7).y)
    before = tasks_done(client)
    with latentia.on_cluster(client):
        shared = latentia.pmc.mle(here.model, long)[1].log_liks[-1]
    assert tasks_done(client) > before + 8
    assert shared == pytest.approx(latentia.pmc.mle(here.model, long)[1].log_liks[-1], abs=1e-8)


def test_subjects_and_recovery_rounds(client):
    names, inputs = ["beta", "alpha"], ["choices", "rewards"]
    model = hier.EMModel(
        [], cognitive.rw1a1b_fit, names, [hier.norm2beta, hier.norm2alpha], cognitive.rw1a1b_sim
    )
    sim = cognitive.rw1a1b_sim(
        np.column_stack([np.linspace(2, 8, 9), np.linspace(0.2, 0.7, 9)]), seed=0
    )
    subjects = [*zip(*(sim[name] for name in inputs), strict=True)]
    for function in (cognitive.rw1a1b_fit, lambda *a, **k: cognitive.rw1a1b_fit(*a, **k)):
        here, before = hier.EMfit(subjects, function, names), tasks_done(client)
        with latentia.on_cluster(client):
            np.testing.assert_allclose(
                hier.EMfit(subjects, function, names)["m"], here["m"], atol=1e-8
            )
        assert tasks_done(client) > before + 20
    tables = [
        hier.ModelComparison([model]).identify(inputs, 2, 8, seed=0, client=c)
        for c in (None, client)
    ]
    np.testing.assert_allclose(tables[0]["LME"], tables[1]["LME"], rtol=0, atol=1e-8)


def test_the_command_takes_a_scheduler(client, data, alone, tmp_path, capsys):
    rows = "".join(f"{n},{value!r}\n" for n, y in enumerate(data) for value in y.tolist())
    (file := tmp_path / "all.csv").write_text("id,y\n" + rows)
    before, options = (
        tasks_done(client),
        f"--by id --population -k 2 --margins norm -o {tmp_path}/s.csv",
    )
    assert main(["fit", str(file), *options.split(), "--scheduler", client.scheduler.address]) == 0
    assert f"{alone.log_ml:.2f}" in capsys.readouterr().out
    assert tasks_done(client) > before + 30


def test_the_command_reports_an_idle_or_lost_cluster(tmp_path, capsys, caplog, monkeypatch):
    (file := tmp_path / "y.csv").write_text("y\n1\n2\n")
    with LocalCluster(n_workers=0, dashboard_address="127.0.0.1:0", host="127.0.0.1") as idle:

        def lose_the_scheduler(*_, **__):
            futures = [(own := parallel.cluster()).submit(abs, n) for n in range(2)]
            idle.close()
            return [*parallel.gathered(own, futures)]

        monkeypatch.setattr(latentia, "fit", lose_the_scheduler)
        assert main(["fit", str(file), "--scheduler", idle.scheduler_address]) == 1
    assert "has no workers yet" in caplog.text
    assert "lost the work" in capsys.readouterr().err
    assert main(["fit", str(file), "--scheduler", "tpc://127.0.0.1:1"]) == 1
    assert "unknown address scheme" in capsys.readouterr().err


def test_a_worker_is_lost_in_mid_fit(client, data, alone, monkeypatch):
    calls, original = [], resident.Resident.map

    def map_and_kill(self, function, jobs):
        calls.append(function)
        if len(calls) == 6:
            holder = next(iter(client.who_has(self._futures).values()))[0]
            nanny = next(w for w in client.cluster.workers.values() if w.worker_address == holder)
            nanny.process.process._process.kill()
        return original(self, function, jobs)

    monkeypatch.setattr(resident.Resident, "map", map_and_kill)
    workers = set(client.nthreads())
    assert_same(latentia.fit_population(data, **NORMAL, client=client), alone)
    assert len(calls) > 10
    assert not workers <= set(client.nthreads())
