"""Kills, full disks and memory caps, each in a process of its own."""

import signal
import sys
from pathlib import Path

import pytest

import csens
from csens._runtime.files import read_json
from tests.support import blobs, python, quick

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]

STUDY = ["dataset=wine", "base.hidden=3", "base.epochs=20", "hydra.run.dir=run"]

KILLED_AT_EACH_WRITE = """
import os, shutil, signal, sys
import csens.cli.train_job
from csens.cli.train import main

for nth in range(100):
    shutil.copytree("earlier", f"{nth}/run")
    if (child := os.fork()) == 0:
        left = iter(range(nth))
        os.fsync = lambda file: next(left, -1) < 0 and os.kill(os.getpid(), signal.SIGKILL)
        os.chdir(str(nth))
        main()
        os._exit(0)
    if os.waitpid(child, 0)[1] != signal.SIGKILL:
        break
"""


def test_a_kill_at_any_write_leaves_whole_files_and_no_summary_of_other_ones(tmp_path):
    python(
        "-m", "csens.train", *STUDY[:-1], "n_estimators=2", "hydra.run.dir=earlier", cwd=tmp_path
    )
    (tmp_path / "kill.py").write_text(KILLED_AT_EACH_WRITE)
    result = python("kill.py", *STUDY, "n_estimators=3", cwd=tmp_path)
    *killed, finished = sorted(tmp_path.glob("*/run"), key=lambda path: int(path.parent.name))
    assert len(killed) >= 7, result.stderr
    assert read_json(finished / "summary.json")["options"]["n_estimators"] == 3
    for folder in killed:
        assert not (folder / "summary.json").exists()
        for path in folder.glob("[!.]*.*"):
            versions = (other / path.name for other in (tmp_path / "earlier", finished))
            if path.suffix in (".csv", ".png"):
                assert path.read_bytes() in [version.read_bytes() for version in versions]
    sizes = [csens.load(folder / "model.safetensors").n_estimators for folder in killed]
    assert sizes == [2] + [3] * (len(killed) - 1)


def with_files_up_to(size):
    """Writes beyond this size fail, as they do on a full disk."""
    return (
        f"import resource, signal; signal.signal({int(signal.SIGXFSZ)}, signal.SIG_IGN); "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))\n"
    )


def test_a_disk_with_no_room_for_the_compiled_kernels_does_not_stop_a_fit(tmp_path):
    script = "from csens import KNN; from tests.support import *; print(quick(KNN()).fit(*blobs()))"
    result = python("-B", "-c", with_files_up_to(100) + script, NUMBA_CACHE_DIR=str(tmp_path))
    assert result.returncode == 0, result.stderr
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_full_disk_costs_one_line_that_names_the_file(tmp_path):
    script = with_files_up_to(20_000) + "from csens.cli.train import main; main()"
    result = python("-B", "-c", script, *STUDY, "n_estimators=2", cwd=tmp_path)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert result.stderr.strip().endswith("error_vs_size.png'")
    assert not (tmp_path / "run/summary.json").exists()
    assert [path.name for path in (tmp_path / "run").glob(".*")] == [".hydra"]


def test_saving_over_a_private_file_keeps_it_private(tmp_path):
    path = Path(tmp_path, "model")
    path.touch(0o600)
    quick().fit(*blobs()).save(path)
    assert path.stat().st_mode & 0o777 == 0o600


TOO_LARGE = """
import resource, numpy as np, pandas as pd, psutil
from csens import *
from tests.support import blobs
AutoClassifier().fit(*blobs())
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
X, y = blobs(200_000)
codes = pd.DataFrame({i: pd.Categorical(np.arange(200_000) % 1000) for i in range(20)})
switching = lambda *base, **options: ClassSwitchingClassifier(*base, device="cpu", **options)
for model, table, labels in [
    (switching(n_estimators=100_000), X, y),
    (switching(MLP(hidden=60_000)), X[:100].repeat(20, axis=1), y[:100]),
    (switching(KNN(), n_estimators=100_000), X, y),
    (switching(RandomTree(), n_estimators=5000), X, y),
    (switching(), codes, y),
    (switching(MLP(epochs=1), n_estimators=2), X, np.arange(200_000) % 2000),
    (AutoClassifier(), X, np.arange(200_000) % 2000),
    (AutoClassifier(), X, np.arange(200_000) % 2001),
    (switching(), np.zeros((2, 100_001)), [0, 1]),
]:
    try:
        model.fit(table, labels)
    except InputError as error:
        print(error)
"""


def test_work_beyond_a_memory_cap_or_a_limit_is_refused_by_name():
    result = python("-c", TOO_LARGE)
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    assert ["GiB is free" in line for line in lines] == [True] * 7 + [False] * 2
    assert all("csens takes up to" in line for line in lines[7:])
