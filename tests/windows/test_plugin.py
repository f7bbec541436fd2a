"""The plugin's child processes on Windows: their start, Cancel, and the panel's process."""

import json
import os
import queue
import sys
from pathlib import Path

import psutil
import pytest
from opencity_plugin import child, process
from opencity_plugin.backend import Backend
from opencity_plugin.feedback import Failure
from opencity_plugin.panel.link import Link

from support.plugin import HOST, Feedback
from support.project import STORED_CLOUD

BACKEND = Backend(Path(sys.executable), HOST)
PATIENCE_SECONDS = 120
STUBBORN = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
if len(sys.argv) == 2:
    subprocess.Popen([sys.executable, "-c", sys.argv[1], "", ""], stdout=sys.stdout)
print(os.getpid(), flush=True)
time.sleep(600)
"""
WRITING = """
import sys, time
from pathlib import Path
from opencity_plugin.shared.io.outputs import atomic_write
with atomic_write(Path(sys.argv[1])) as scratch, scratch.open("w") as file:
    print("writing", flush=True)
    time.sleep(600)
"""


def run_python(*words, cancel_after=None, **variables):
    """Return the status and the lines of a Python. Cancel is pressed after so many lines."""
    lines = []
    feedback = Feedback(lambda: len(lines) == cancel_after)
    try:
        status = child.run([sys.executable, *words], HOST.isolated() | variables, feedback, lines.append, len)
    except child.Cancelled:
        status = "cancelled"
    return status, lines


def are_gone(pids):
    left = [psutil.Process(pid) for pid in map(int, pids) if psutil.pid_exists(pid)]
    return not psutil.wait_procs(left, timeout=10)[1]


def test_any_text_reaches_the_child_and_comes_back_through_a_flood():
    words = ['say "tree"', "C:\\a folder\\", "%PATH% & ^x", "Jörg 東京", ""]
    code = "import json, sys; sys.stderr.write('noise\\n' * 20_000); "
    code += "print(json.dumps(sys.argv[1:], ensure_ascii=False)); sys.exit(3)"
    status, (line,) = run_python("-c", code, *words)
    assert (status, json.loads(line)) == (3, words)


def test_nothing_of_osgeo4w_reaches_the_child(tmp_path, monkeypatch):
    """Its launcher gives the root in other letters than the PATH has. A drive on the PATH may be gone."""
    (tmp_path / "QGIS 3.44" / "bin").mkdir(parents=True)
    system = os.path.expandvars(r"%SystemRoot%\System32")
    monkeypatch.setenv("OSGEO4W_ROOT", str(tmp_path / "qgis 3.44").replace("\\", "/"))
    monkeypatch.setenv("Path", f"{tmp_path / 'QGIS 3.44' / 'bin'};{system};Q:\\gone")
    for name in ("PythonHome", "PYTHONPATH", "PROJ_LIB"):
        monkeypatch.setenv(name, str(tmp_path))
    _, (line,) = run_python("-c", "import json, os; print(json.dumps(dict(os.environ)))")
    seen = json.loads(line)
    assert seen["PATH"] == f"{system};Q:\\gone"
    assert not seen.keys() & {"PYTHONHOME", "PYTHONPATH", "PROJ_LIB"}


def test_a_program_that_cannot_start_is_explained(tmp_path):
    with pytest.raises(Failure, match="cannot be started"):
        Backend(tmp_path / "python.exe", HOST).call("sample", [], {}, Feedback())


def test_the_backends_error_names_the_file_as_the_user_wrote_it(tmp_path):
    with pytest.raises(Failure, match=r"東京 Müller\.obj"):
        BACKEND.call("inspect", [tmp_path / "東京 Müller.obj"], {}, Feedback())


def test_cancel_ends_a_child_that_ignores_it_and_all_it_started():
    status, pids = run_python("-c", STUBBORN, STUBBORN, cancel_after=2)
    assert (status, len(pids)) == ("cancelled", 2)
    assert are_gone(pids)


def test_cancel_works_where_taskkill_is_forbidden(monkeypatch):
    environment = HOST.isolated()
    monkeypatch.setenv("SystemRoot", "Q:\\nowhere")
    status, pids = run_python("-c", STUBBORN, "", "", cancel_after=1, SYSTEMROOT=environment["SYSTEMROOT"])
    assert status == "cancelled" and are_gone(pids)


def test_cancel_leaves_no_scratch_folder_beside_the_result(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 20)  # A busy machine must not decide this.
    root = str(Path(child.__file__).parents[1])
    status, _ = run_python("-c", WRITING, tmp_path / "trees.tif", cancel_after=1, PYTHONPATH=root)
    assert status == "cancelled"
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def panel():
    """The real process behind the panel, as a function that asks it to open a cloud."""
    replies = queue.SimpleQueue()
    link = Link([BACKEND.python, "-m", "opencity.live"], BACKEND.environment(), replies.put)

    def open_cloud():
        link.send({"op": "open", "cloud": str(STORED_CLOUD)})
        while (reply := replies.get(timeout=PATIENCE_SECONDS))["event"] in ("info", "warning", "progress"):
            pass
        assert reply["event"] == "result", reply
        launcher = psutil.Process(link.process.pid)
        return [launcher.pid, *(it.pid for it in launcher.children(recursive=True))]

    yield link, open_cloud
    link.close()


def test_the_panels_process_answers_gives_way_to_set_up_and_ends_with_the_panel(panel):
    link, open_cloud = panel
    first = open_cloud()
    assert len(first) >= 2  # An environment's python.exe only launches the real one.
    process.stop_listeners(BACKEND.python)
    assert are_gone(first)
    second = open_cloud()
    link.close()
    link.join()
    assert are_gone(second)
