"""A slice of the paper's study, and the download of its table."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

import paper
from eprofits import InputError, fetch_ibm_telco
from eprofits.datasets import _ibm_telco
from shared import shared

# The independent run's columns, and the leaderboard's with their scale and rounding.
COLUMNS = {
    "f1": ("f1", 100, 1e-4),
    "accuracy": ("accuracy", 100, 1e-4),
    "auc": ("auc", 100, 1e-4),
    "top_decile_lift": ("top_decile_lift", 1, 1e-4),
    "lift_index": ("lift_index", 1, 1e-4),
    "top20_arr": ("e_profits_arr_top", 1, 1),
    "top20_trr": ("e_profits_trr_top", 1, 1),
    "full_arr": ("e_profits_arr", 1, 1),
    "full_trr": ("e_profits_trr", 1, 1),
    "emp_top20": ("emp_top", 1, 1e-4),
    "emp_full": ("emp", 1, 1e-4),
}


@pytest.mark.parametrize(
    ("data", "file"),
    [("ibm", "ibm-telco"), pytest.param("maven", "maven-telecom", marks=pytest.mark.slow)],
)
def test_lightgbm_rows_match_an_independent_run(data, file, tmp_path, capsys):
    reference = pl.read_csv(shared("reference/paper-rerun.csv")).filter(data=data, family="lgbm")
    study = paper.main(
        [str(shared(f"data/{file}.csv")), "--out", str(tmp_path), "--models", "lgbm"]
    )
    assert len(reference) == 5
    for theirs in reference.to_dicts():
        ours = (
            study.statistics["by_objective"].filter(objective=theirs["tuned_on"]).row(0, named=True)
        )
        assert ours["parameters"] == theirs["parameters"]
        for column, (key, scale, rounding) in COLUMNS.items():
            assert scale * ours[key] == pytest.approx(theirs[column], abs=rounding), column
    printed = capsys.readouterr().out
    assert all(f"### Table {number}" in printed for number in range(5, 9))
    assert len(list(tmp_path.glob("figure-*.html"))) == 3


def test_the_hash_is_that_of_the_published_table():
    content = shared("data/ibm-telco.csv").read_bytes().replace(b"\r\n", b"\n")
    assert hashlib.sha256(content).hexdigest() == _ibm_telco._SHA256


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_download_checks_the_hash_and_is_kept(tmp_path, monkeypatch):
    served, cache = tmp_path / "table.csv", tmp_path / "cache"
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(_ibm_telco, "_URL", f"http://127.0.0.1:{server.server_port}/table.csv")
        monkeypatch.setattr(_ibm_telco, "_SHA256", hashlib.sha256(b"a,b\n1,2\n").hexdigest())
        with pytest.raises(InputError, match="Could not download"):
            fetch_ibm_telco(cache)
        served.write_bytes(b"a,b\n1,3\n")
        with pytest.raises(InputError, match="expected hash"):
            fetch_ibm_telco(cache)
        assert list(cache.iterdir()) == []
        served.write_bytes(b"a,b\n1,2\n")
        assert fetch_ibm_telco(cache).read_bytes() == b"a,b\n1,2\n"
        server.shutdown()
    assert fetch_ibm_telco(cache) == cache / "ibm-telco.csv"
