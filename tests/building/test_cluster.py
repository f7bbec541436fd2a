"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client

import opencity
from opencity.building import cluster, drafts
from opencity.reporting import Reporter
from support import coded
from support.running import assert_same_map
from support.systems import IS_WINE

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(IS_WINE, reason="Dask waits for the coarse ticks of Windows' clock, which Wine lacks"),
]


def dask(*arguments):
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return subprocess.Popen(
        [sys.executable, "-m", "dask", *map(str, arguments), *loopback], stderr=subprocess.DEVNULL
    )


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def workers(tmp_path):
    file = tmp_path / "scheduler.json"
    processes = [dask("scheduler", "--port", 0, "--scheduler-file", file)]
    processes += [dask("worker", "--scheduler-file", file, "--nthreads", 1, "--no-nanny") for _ in range(2)]
    try:
        with Client(scheduler_file=str(file), set_as_default=False, timeout=300) as client:
            client.wait_for_workers(2, timeout=300)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_builds_the_same_cloud(
    block, block_cloud, workers, tmp_path, monkeypatch
):
    monkeypatch.setattr(drafts, "LEAST_SQUARE_METRES", 0)
    (address, processes), cloud = workers, tmp_path / "a.opencity"
    with ThreadPoolExecutor(1) as beside:
        options = {"crs": coded.CRS, "chunk_size": 50, "scheduler": address, "reporter": Reporter()}
        building = beside.submit(opencity.build, block, cloud, **options)
        wait_for(lambda: building.done() or len(list(cloud.glob("*/views/*/*.npz"))) >= 2)
        assert not building.done(), building.result()
        stored = {view: view.stat().st_mtime_ns for view in cloud.glob("*/views/*/*.npz")}
        processes[0].kill()
        building.result(timeout=300)
    assert all(view.stat().st_mtime_ns == written for view, written in stored.items())
    assert_same_map(cloud, block_cloud, tmp_path)


def test_a_scheduler_that_does_not_answer_is_named(block, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(opencity.OpenCityError, match=f"{address}.*does not answer"):
            opencity.build(
                block, tmp_path / "a.opencity", crs=coded.CRS, scheduler=address, reporter=Reporter()
            )
