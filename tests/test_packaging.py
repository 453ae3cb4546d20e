import zipfile

import pytest

from tests.support import ROOT, python


@pytest.mark.slow
def test_a_wheel_built_from_the_source_archive_works_from_any_folder(tmp_path):
    built = python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    assert built.returncode == 0, built.stderr
    site, elsewhere = tmp_path / "site", tmp_path / "elsewhere"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    elsewhere.mkdir()

    def run(*arguments):
        result = python(*arguments, cwd=elsewhere, PYTHONPATH=str(site))
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert run("-c", "from csens.cli.app import CONF; print(CONF)").startswith(str(site))
    assert "soft vote of 200" in run("-m", "csens.train", "dataset=liver", "base=knn")
    for shipped in "data/bundled/CREDITS.md", "advisor/meta_data.csv", "conf/recommend.yaml":
        assert (site / "csens" / shipped).exists()
