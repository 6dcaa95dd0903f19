"""Large models are stored as a table of words."""

import duckdb
import polars as pl
import pytest

import wakeful
from history_cases import HISTORY_CASES
from support import same

CASE = HISTORY_CASES["words"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wakeful._daily.checkpoints._FEW_ROWS", 1)


def query(state, sql):
    with duckdb.connect(state) as connection:
        return [row[0] for row in connection.execute(sql).fetchall()]


def numbers(state, prefix):
    names = query(state, "SELECT table_name FROM duckdb_tables() WHERE schema_name = 'models'")
    return sorted(int(x.removeprefix(prefix)) for x in names if x.startswith(prefix))


@pytest.mark.parametrize(
    ("piece", "keys"), [(1001, {}), (4096, {"series": None, "by": "shop"})], ids=["one", "groups"]
)
def test_words_serve_as_blobs_do_and_leave_with_their_checkpoint(piece, keys, monkeypatch):
    for state, size in [("blobs", 2**23), ("words", piece)]:
        monkeypatch.setattr("wakeful._daily.words._PIECE", size)
        for table in list(CASE.mornings())[:10]:
            last = wakeful.combine(table, **CASE.keys | keys, state=state)
    assert wakeful.history("words").to_frame().equals(wakeful.history("blobs").to_frame())
    same(last.predictions[-6:], wakeful.combine(table, **CASE.keys | keys).predictions[-6:])
    kept = sorted(query("words", "SELECT checkpoint FROM checkpoints"))
    assert numbers("words", "words_") == kept
    assert 1 < len(kept) < max(kept)
    assert not numbers("blobs", "words_")


@pytest.mark.parametrize(
    "damage",
    ["DROP TABLE {}", "DELETE FROM {} WHERE rowid > 50", "UPDATE {} SET word = 1 WHERE rowid < 9"],
)
def test_damaged_words_are_a_value_error(damage, monkeypatch):
    monkeypatch.setattr("wakeful._daily.words._PIECE", 1000)
    *early, last = list(CASE.mornings())[:6]
    wakeful.combine(early[-1], **CASE.keys, state="state")
    for number in numbers("state", "words_"):
        query("state", damage.format(f"models.words_{number}"))
    with pytest.raises(ValueError, match="^state.*damaged"):
        wakeful.combine(last.filter(made=pl.col("made").max()), state="state")


def test_ctrl_c_while_a_frame_is_read_is_not_taken_for_damage(monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("wakeful._daily.database._Stream.__arrow_c_stream__", stop)
    with pytest.raises(KeyboardInterrupt):
        wakeful.combine(next(CASE.mornings()), **CASE.keys, state="state")
