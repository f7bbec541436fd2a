"""Building chunks on a Dask cluster whose machines all see the cloud and the source under the same paths."""

import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from distributed import CancelledError, Client, KilledWorker, as_completed, get_worker

from opencity.building.areas import Tile
from opencity.building.chunks import BuildChunks, Builder, Built, Job, stage_name
from opencity.cloud.manifest import MANIFEST, Origin
from opencity.cloud.source import hold_to_cloud, reopen_source
from opencity.errors import OpenCityError
from opencity.io.addresses import named_addresses
from opencity.reporting import Reporter, TerminalReporter
from opencity.resources import Resources
from opencity.sources.model import Source

_SECONDS_TO_CONNECT = 10

_builders: dict[str, Builder] = {}
_builders_lock = threading.Lock()


@contextmanager
def on_cluster(address: str, job: Job) -> Iterator[BuildChunks]:
    """Yield what builds chunks there.

    A chunk whose worker dies goes to another, which keeps the views that were stored.
    """
    run = uuid.uuid4().hex
    try:
        with Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False) as client:
            try:
                yield partial(_submit, client, run, job)
            finally:
                if client.status == "running":
                    with suppress(OSError):
                        client.run(_release, run, on_error="ignore")
    except KilledWorker as error:
        remedy = "Give the workers more memory or choose smaller chunks, then run the same build again."
        raise OpenCityError(address, "workers keep dying on one chunk", remedy) from error
    except (OSError, ValueError, CancelledError) as error:
        remedy = "Check that `dask scheduler` runs at this address, then run the same build again."
        raise OpenCityError(address, f"the cluster failed or does not answer ({error})", remedy) from error


def _submit(
    client: Client, run: str, job: Job, tiles: list[Tile], draft: bool, reporter: Reporter
) -> list[Built]:
    hosts = Counter(worker["host"] for worker in client.scheduler_info(n_workers=-1)["workers"].values())
    reporter.info(f"The cluster has {hosts.total()} workers." if hosts else "Waiting for a worker to join.")
    futures = [
        client.submit(
            _build_chunk,
            run,
            job,
            tile,
            draft,
            dict(hosts),
            key=f"chunk-{run}-{tile.chunk_name(draft)}",
            priority=-order,
        )
        for order, tile in enumerate(tiles)
    ]
    shares = {future.key: tile.work for future, tile in zip(futures, tiles, strict=True)}
    built = {}
    done = 0.0
    total = sum(shares.values())
    for future in as_completed(futures, loop=client.loop):
        built[future.key] = future.result()
        done += shares[future.key]
        reporter.progress(stage_name(draft), done / total)
    return [built[key] for key in shares]


def _build_chunk(run: str, job: Job, tile: Tile, draft: bool, hosts: dict[str, int]) -> Built:
    with _builders_lock:
        if run not in _builders:
            _builders[run] = _start(job, hosts)
        builder = _builders[run]
    return builder.build(tile, draft, Reporter())


def _start(job: Job, hosts: dict[str, int]) -> Builder:
    """Workers on one machine share its cores and memory."""
    worker = get_worker()
    machine = Resources.of_this_machine()
    if not (job.cloud / MANIFEST).exists():
        remedy = "Put the cloud and the source in a shared folder that has the same path on every machine."
        raise OpenCityError(job.cloud, f"the worker {worker.address} cannot see this folder", remedy)
    sharing = hosts.get(worker.ip, 1)
    memory = min(machine.memory / sharing, worker.memory_manager.memory_limit or machine.memory)
    resources = Resources(max(machine.cores // sharing, 1), memory)
    return Builder(job, _reopened(job.manifest.source), resources, TerminalReporter())


def _reopened(origin: Origin) -> Source:
    """The user has named the job's URLs. No token comes with them: a worker has it from its environment."""
    names = [origin.path, origin.options.surface, origin.options.ground]
    source = reopen_source(origin, *named_addresses(names))
    hold_to_cloud(source, origin, grows=True)
    return source


def _release(run: str) -> None:
    if builder := _builders.pop(run, None):
        builder.close()
