"""Set up on computers that this is not, with their answers mocked. None of it needs QGIS."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from opencity_plugin.environment import Host
from opencity_plugin.feedback import Failure
from opencity_plugin.install import cards
from opencity_plugin.install.builds import choose_build
from opencity_plugin.install.computer import LINUX, MACOS, WINDOWS, this_target
from opencity_plugin.install.installation import Installation, pin
from opencity_plugin.install.installer import Installer
from opencity_plugin.install.tools import PYTHONS, Tools
from uv import find_uv_bin

from qgis_side.session import ROOT
from support.plugin import HOST, Feedback, depend_only_on, wheel, write_index

APPLE = "Darwin Kernel Version 23.6.0: root:xnu-10063.141.2~1/RELEASE_ARM64_T6000"
INTEL = "Darwin Kernel Version 23.6.0: root:xnu-10063.141.2~1/RELEASE_X86_64"
GTX_1080 = "NVIDIA GeForce GTX 1080, 6.1, 581.57"
RTX_3060 = "NVIDIA GeForce RTX 3060 Laptop GPU, 8.6, 580.65.06"


def test_set_up_and_the_processes_import_no_qgis():
    """The tests' own Python has none."""
    modules = "opencity_plugin.install.installer, opencity_plugin.backend, opencity_plugin.panel.link"
    subprocess.run([sys.executable, "-S", "-c", f"import {modules}"], cwd=ROOT, check=True)


def target_of(system, machine, version="", release="", libc=("", "")):
    answers = {"machine": machine, "version": version, "release": release, "libc_ver": libc, "system": system}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", system)
        for name, answer in answers.items():
            patch.setattr(platform, name, lambda answer=answer: answer)
        return this_target()


@pytest.mark.parametrize(
    ("computer", "target"),
    [
        (("win32", "AMD64", "10.0.19045"), WINDOWS),
        (("win32", "ARM64", "10.0.26100"), WINDOWS),
        (("darwin", "arm64", APPLE, "23.6.0"), MACOS),
        (("darwin", "x86_64", APPLE, "25.1.0"), MACOS),
        (("linux", "x86_64", "", "", ("glibc", "2.28")), LINUX),
    ],
)
def test_the_target_is_the_computers_and_not_that_of_an_emulated_qgis(computer, target):
    assert target_of(*computer) == target


@pytest.mark.parametrize(
    ("computer", "cause"),
    [
        (("win32", "AMD64", "6.3.9600"), "older than 10"),
        (("win32", "x86", "10.0.19045"), "32 bits"),
        (("darwin", "x86_64", INTEL, "23.6.0"), "Intel processor"),
        (("darwin", "arm64", APPLE, "22.6.0"), "older than 14"),
        (("linux", "aarch64", "", "", ("glibc", "2.39")), "linux on aarch64"),
        (("linux", "x86_64", "", "", ("glibc", "2.17")), "glibc 2.28"),
        (("linux", "x86_64"), "glibc 2.28"),
        (("freebsd14", "amd64"), "freebsd14 on amd64"),
    ],
)
def test_an_unsupported_computer_is_told_why(computer, cause):
    with pytest.raises(Failure, match=f"cannot be set up on this computer: .*{cause}"):
        target_of(*computer)


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("target", [WINDOWS, LINUX], ids=["windows", "linux"])
@pytest.mark.parametrize(
    ("report", "reason"),
    [
        (RTX_3060, None),
        ("NVIDIA GeForce GTX 1650, 7.5, 591.44", None),
        (f"{GTX_1080}\nNVIDIA GeForce RTX 5090, 12.0, 581.57", None),
        (GTX_1080, "GTX 1080 is too old"),
        ("Quadro GV100, 7.0, 581.57", "too old"),
        ("NVIDIA RTX A2000, 8.6, 573.42", "update it to 580"),
        ('Field "compute_cap" is not a valid field to query.', "older than version 580"),
        ("No devices were found", "names no card"),
    ],
)
def test_cuda_is_downloaded_only_for_a_card_that_can_use_it(target, report, reason, tmp_path, monkeypatch):
    write_program(tmp_path / "nvidia-smi", f"echo '{report}'")
    monkeypatch.setenv("PATH", str(tmp_path))
    feedback = Feedback()
    build = choose_build("auto", target, cards.driver_report({}), feedback)
    assert build.has_cuda == (reason is None)
    assert reason in feedback.text("pushInfo") if reason else not feedback.told


def test_a_driver_that_hangs_counts_as_no_card(tmp_path, monkeypatch):
    write_program(tmp_path / "nvidia-smi", f"{shutil.which('sleep')} 600")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(cards, "PATIENCE_SECONDS", 0.05)
    assert not choose_build("auto", WINDOWS, cards.driver_report({}), Feedback()).has_cuda


def test_cuda_may_be_chosen_for_another_computer_with_a_warning():
    feedback = Feedback()
    assert choose_build("nvidia", WINDOWS, None, feedback).has_cuda
    assert "no NVIDIA driver" in feedback.text("pushWarning")


def test_the_limits_on_cards_are_those_of_the_pinned_cuda():
    major, minor, *_ = pin("cuda-toolkit").partition("==")[2].split(".")
    assert f"cu{major}{minor}" == cards.CUDA, "look up the oldest card and driver of the new CUDA"


@pytest.fixture
def install_from(tmp_path, monkeypatch):
    """Run the real uv against a mirror with PyPI's torch and `more`. PyTorch's index is out of reach."""
    installation = Installation.claim(tmp_path / "Jörg 王")
    installation.uv.parent.mkdir()
    installation.uv.symlink_to(find_uv_bin())
    depend_only_on("torch", tmp_path, monkeypatch)
    monkeypatch.setattr(Tools, "fetch_uv", lambda self: None)
    monkeypatch.setattr(Tools, "pip", lambda self, *words: "")
    monkeypatch.setattr("opencity_plugin.install.installer.check_space", lambda *arguments: None)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CONFIG", "1")

    def install(wish, *variants):
        number = pin("torch").partition("==")[2]
        wheels = wheel("torch", number, {}, ["gigabytes-of-cuda"]) | wheel("gigabytes-of-cuda", "1", {})
        for variant in variants:
            wheels |= wheel(
                "torch", f"{number}+{variant}", {}, [] if variant == "cpu" else ["gigabytes-of-cuda"]
            )
        monkeypatch.setenv("UV_DEFAULT_INDEX", write_index(tmp_path / "mirror", wheels))
        Installer(installation, HOST, LINUX, Path(sys.executable), 1, Feedback()).from_network(wish)

    def has_cuda():
        return any(installation.folder.rglob("gigabytes_of_cuda*"))

    return install, has_cuda, installation


def test_a_mirror_gives_its_build_for_the_cpu_to_a_computer_with_no_card(install_from):
    install, has_cuda, installation = install_from
    install("auto", "cpu", "cu130")
    assert any(installation.environment.rglob("torch-*+cpu.dist-info"))
    assert not has_cuda()


def test_a_mirror_that_has_only_cuda_gives_it_only_on_request(install_from):
    install, has_cuda, _ = install_from
    with pytest.raises(Failure, match=r"PyTorch for the CPU could not be had.*“As on PyPI”.*2\.8 GB more"):
        install("auto")
    assert not has_cuda()
    install("standard")
    assert has_cuda()


@pytest.mark.parametrize("prefix", ["QGIS.app", "QGIS.app/Contents/MacOS"])
def test_the_python_in_the_macos_app_is_not_used(prefix, tmp_path):
    own = tmp_path / "QGIS.app" / "Contents" / "MacOS"
    host = Host(tmp_path / prefix, own, dict)
    assert found_python(tmp_path, host, MACOS, {own / "python3.12": "arm64"}) is None
    other = tmp_path / "homebrew" / "python3.12"
    assert found_python(tmp_path, host, MACOS, {own / "python3.12": "arm64", other: "arm64"}) == other


@pytest.mark.parametrize(("target", "wrong"), [(MACOS, "x86_64"), (WINDOWS, "win-arm64"), (WINDOWS, "win32")])
def test_a_python_that_runs_as_another_machine_is_passed_over(target, wrong, tmp_path):
    pythons = {tmp_path / "first": wrong, tmp_path / "second": target.machine}
    assert found_python(tmp_path, HOST, target, pythons) == tmp_path / "second"


def found_python(folder, host, target, machines):
    """Return the choice among programs that say they are Python 3.12 on their machine."""
    kind = {"version_parts": {"major": 3, "minor": 12}, "implementation": "cpython", "variant": "default"}
    listed = [{"path": str(write_program(path, f"echo 3.12 {it}")), **kind} for path, it in machines.items()]
    installation = Installation(folder)
    write_program(installation.uv, f"echo '{json.dumps(listed)}'")
    return Tools(installation, host, target, Feedback()).installed_python(PYTHONS)


def test_under_rosetta_pip_takes_uv_for_apple_silicon(tmp_path, monkeypatch):
    wheels = {}
    for machine in ("arm64", "x86_64"):
        ((name, contents),) = wheel(
            "uv", pin("uv").partition("==")[2], {"uv.data/scripts/uv": machine}
        ).items()
        wheels[name.replace("-any.", f"-macosx_11_0_{machine}.")] = contents
    monkeypatch.setenv("PIP_INDEX_URL", write_index(tmp_path / "mirror", wheels))
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    installation = Installation(tmp_path)
    Tools(installation, HOST, MACOS, Feedback()).fetch_uv()
    assert installation.uv.read_text() == "arm64"


@pytest.mark.parametrize(("target", "words"), [(MACOS, "macos-aarch64"), (WINDOWS, "windows-x86_64")])
def test_the_python_that_is_downloaded_is_one_that_uv_has_for_the_target(target, words, tmp_path):
    installation = Installation(tmp_path)
    write_program(installation.uv, f'for last; do :; done; echo "$last" > {tmp_path}/asked')
    Tools(installation, HOST, target, Feedback()).download_python("3.12")
    options = ["--only-downloads", "--all-platforms", "--all-arches", "--offline"]
    request = (tmp_path / "asked").read_text().strip()
    offered = subprocess.check_output([find_uv_bin(), "python", "list", *options, request], text=True)
    assert offered and all(words in line for line in offered.splitlines())
