"""Kills, a full disk and damage each end in the right map or a clear error."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import opencity
from opencity.reporting import Reporter
from support import coded
from support.running import assert_same_map, bands, command
from support.systems import EXIT_STATUS, STOP_SELF, needs_file_size_limit

_STOP = """
import pathlib, re
replace, seen = pathlib.Path.replace, []
def stopping(self, target):
    if re.search({pattern!r}, str(target)):
        seen.append(target)
        if len(seen) == {count}:
            {stop}
    return replace(self, target)
pathlib.Path.replace = stopping
"""


def build(block, cloud, before=""):
    return command("build", block, "--crs", coded.CRS, "--chunk-size", 50, "-o", cloud, before=before)


def test_a_build_that_is_stopped_at_every_stage_ends_right(block, block_cloud, tmp_path):
    cloud, stored = tmp_path / "a.opencity", {}
    for pattern, count, how in [
        ("cloud.json", 1, "kill"),
        ("views", 3, "kill"),
        ("views", 1, "cancel"),
        ("chunks", 2, "kill"),
        ("cloud.json", 2, "kill"),
    ]:
        done = build(block, cloud, _STOP.format(pattern=pattern, count=count, stop=STOP_SELF[how]))
        assert done.returncode == EXIT_STATUS[how], done.stderr
        with pytest.raises(opencity.OpenCityError, match=r"unfinished|not a cloud"):
            opencity.open_cloud(cloud)
        for view in cloud.glob("*/views/*/*.npz"):
            assert stored.setdefault(view, view.stat().st_mtime_ns) == view.stat().st_mtime_ns
    assert "encoded: 0" in build(block, cloud).stdout
    assert not list(cloud.rglob(".opencity-*"))
    assert_same_map(cloud, block_cloud, tmp_path)


@needs_file_size_limit
def test_a_full_disk_is_named_and_the_build_carries_on_later(block, block_cloud, own_cloud, tmp_path):
    for view in sorted(own_cloud.glob("*/views/*/*.npz"), key=lambda path: path.stat().st_size)[-2:]:
        view.unlink()
    done = build(
        block, own_cloud, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))"
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert ".npz: cannot be written" in done.stderr
    assert "encoded: 2" in build(block, own_cloud).stdout
    assert_same_map(own_cloud, block_cloud, tmp_path)


def test_a_stopped_overwrite_leaves_the_old_cloud_whole(block, block_cloud, own_cloud, tmp_path):
    stop = _STOP.format(pattern="views", count=2, stop=STOP_SELF["kill"])
    done = command(
        "build", block, "--crs", coded.CRS, "--origin=3,0,0", "--overwrite", "-o", own_cloud, before=stop
    )
    assert done.returncode == EXIT_STATUS["kill"]
    assert_same_map(own_cloud, block_cloud, tmp_path)


@pytest.mark.parametrize("kind", ["chunks/*.npz", "views/*/0_90*.npz"])
def test_a_damaged_file_is_named_and_then_mended(block, block_cloud, own_cloud, tmp_path, kind):
    path = next(own_cloud.glob(f"*/{kind}"))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(opencity.OpenCityError, match=f"{path.name}.*damaged.*build again"):
        bands(own_cloud, tmp_path)
    result = opencity.build(block, own_cloud, crs=coded.CRS, chunk_size=1000, reporter=Reporter())
    assert result.encoded == kind.startswith("views")
    assert_same_map(own_cloud, block_cloud, tmp_path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["chunks/*.npz", "views/*/0_90*.npz"]), st.floats(0, 0.9999), st.integers(1, 255))
def test_a_flipped_byte_never_gives_a_wrong_map(block_cloud, own_cloud, tmp_path, kind, place, flip):
    path = next(own_cloud.glob(f"*/{kind}"))
    whole = path.read_bytes()
    damaged = bytearray(whole)
    damaged[int(place * len(whole))] ^= flip
    path.write_bytes(damaged)
    try:
        assert_same_map(own_cloud, block_cloud, tmp_path)
    except opencity.OpenCityError as error:
        assert path.name in str(error)
    finally:
        path.write_bytes(whole)
