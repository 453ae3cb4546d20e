"""The scripts behind the figures in the docs, on small inputs."""

import sys

import pandas as pd
import pytest

from csens.data import bundled
from csens.data.files import read_dataset
from csens.data.problem import Problem
from scripts import results, switching
from scripts.accuracy import __main__ as accuracy
from scripts.accuracy import large
from scripts.accuracy.trial import noisy_folds
from scripts.benchmark import mlp, torch_peers
from scripts.benchmark.stopwatch import Race, run_races
from scripts.benchmark.work import Work, load
from scripts.thesis import __main__ as thesis
from scripts.thesis import runs, tables


def test_the_benchmarks_peer_does_the_same_work_as_csens():
    work = Work(*load("wine"), hidden=5, epochs=10, members=100, device="cpu")
    assert torch_peers.autograd(work)() == pytest.approx(mlp.csens_fit(work)(), rel=0.1)


def test_a_fifth_of_the_training_labels_go_wrong():
    problem = Problem.of(read_dataset(bundled.path_of("glass")))
    for fold, told in noisy_folds(problem, 0.2):
        assert (told != problem.y[fold.train]).mean() == pytest.approx(0.2, abs=0.005)


def test_the_accuracy_benchmark_adds_to_its_results(tmp_path, monkeypatch, capsys):
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets/wine.csv").write_text(bundled.path_of("wine").read_text())
    paths = [str(tmp_path / name) for name in ("sets", "results.csv")]
    for contenders in ["svc"], ["svc", "auto"]:
        monkeypatch.setattr(sys, "argv", ["accuracy", *paths, "--contenders", *contenders])
        accuracy.main()
    printed = capsys.readouterr().out
    assert printed.count("wrong  svc") == printed.count("wrong  auto") == 2
    assert "| Set | rows | auto | svc | auto, 20% wrong | svc, 20% wrong |" in printed


def test_the_benchmark_on_large_tables_reports_ratios_to_its_reference(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(large, "REFERENCE", "svc")
    pd.read_csv(bundled.path_of("liver")).to_parquet(tmp_path / "liver.parquet")
    results = tmp_path / "results.csv"
    monkeypatch.setattr(
        sys, "argv", ["large", str(tmp_path), str(results), "--contenders", "auto", "svc"]
    )
    large.main()
    ours, theirs = pd.read_csv(results)["error"]
    assert 0.1 < ours < 0.4
    assert f"| auto, all | 1 | {ours / theirs:.3f} |" in capsys.readouterr().out


def test_an_interval_is_bold_if_it_excludes_zero():
    assert tables.interval([0.01, -0.01, 0.02, 0, 0.03]) == "+1.0 ± 2.9"
    assert tables.interval([-0.1, -0.11]).startswith("**−")


def test_the_reproduction_uses_the_grids_of_the_command_line():
    import hydra

    from csens.cli.app import CONF
    from csens.cli.options import TrainOptions, register_defaults

    register_defaults()
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        for base, extra in ("mlp", ["base.validation_labels=switched"]), ("knn", []):
            design = TrainOptions.parse(hydra.compose("train", [f"base={base}", *extra])).design
            assert list(map(vars, design.grid)) == list(map(vars, runs.GRIDS[base]))


@pytest.mark.parametrize(
    ("experiment", "made", "row"),
    [
        ("reproduce", ["wine.png", "switched_labels.png"], "| knn, p̂ 0.8 |"),
        ("compare", [], "| boosting |"),
    ],
)
def test_the_thesis_experiments_run(tmp_path, monkeypatch, experiment, made, row):
    arguments = [experiment, "--datasets", "wine", "--members", "3", "--output", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["thesis", *arguments])
    thesis.main()
    text = (tmp_path / f"{experiment}.md").read_text("utf-8")
    assert row in text
    assert "nan" not in text
    assert all((tmp_path / name).exists() for name in made)


def test_the_result_pages_show_the_stored_measurements():
    for page, text in results.pages().items():
        assert page.read_text("utf-8") == text, "Run python -m scripts.results."


def test_the_switching_figure_is_drawn_from_the_stored_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["switching", "--figure", str(tmp_path / "figure.png")])
    switching.main()
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_a_race_stops_if_a_peer_did_other_work(monkeypatch):
    monkeypatch.setattr("scripts.benchmark.stopwatch._ENOUGH_SECONDS", 0)
    peers = {"close": lambda: 1.04, "far": lambda: 1.06}
    with pytest.raises(RuntimeError, match="far gives"):
        list(run_races([Race("case", lambda: 1.0, peers, 0.05)], 1))
