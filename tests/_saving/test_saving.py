"""Old files open, and damaged or hostile ones are refused."""

import contextlib
import datetime as dt
import json
import pickle
import random
import zlib
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

import wakeful
from daily_cases import DAILY_CASES, TIMES
from models import CASES
from support import blobs, close, same
from wakeful import _core, rules

VERSIONS = sorted((Path(__file__).parents[1] / "fixtures").glob("v[0-9]*"))
LATE = slice(20, None)
# The Auto of an earlier release goes on as today's, from what it had learned: see
# test_auto_migration.py. The cases that end in -3 or -4 have today's, in a state of that version.
MIGRATED = {"combiner-auto", "combiner-intervals", "combiner-quantiles", "combiner-log", "auto"}


def goes_on(folder, name, found, expected):
    if name in MIGRATED:
        # The forecasts of these cases err by about 1.
        assert np.nanmean(np.abs(np.asarray(found) - np.asarray(expected))) < 0.2
    else:
        close(found, expected)


@pytest.mark.parametrize("name", CASES)
def test_every_released_format_opens_and_goes_on_as_it_did(name):
    assert (VERSIONS[-1] / f"{name}.wakeful").exists(), "run tests/fixtures/add.py"
    for folder in (folder for folder in VERSIONS if (folder / f"{name}.wakeful").exists()):
        expected = json.loads((folder / "expected.json").read_text())[name]
        model = wakeful.load(folder / f"{name}.wakeful")
        goes_on(folder, name, CASES[name].run(model, LATE), expected)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_old_pickles_and_state_files_open(folder, cli):
    expected = json.loads((folder / "expected.json").read_text())
    for name, model in pickle.loads((folder / "models.pickle").read_bytes()).items():
        goes_on(folder, name, CASES[name].run(model, LATE), expected[name])
    Path("state").write_bytes((folder / "state.wakeful").read_bytes())
    table = "day,shop,y,a,b\n2024-01-01,x,1,1,2\n2024-01-02,x,2,2,3\n2024-01-03,x,,3,4\n"
    lines = cli("combine - --target y --state state --out -", stdin=table).stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == ["day", "2024-01-03"]


@pytest.mark.parametrize("name", DAILY_CASES)
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_an_old_state_gives_the_next_predictions_that_it_gave_then(folder, name, cli):
    Path("state").write_bytes((folder / f"daily-{name}.wakeful").read_bytes())
    case, expected = DAILY_CASES[name], pl.read_csv(folder / f"daily-{name}.csv")
    command = "combine - --target y --state state --out -"
    found = pl.read_csv(cli(command, case.options, stdin=case.table(TIMES)).stdout.encode())
    assert found.select(pl.exclude(pl.Float64)).equals(expected.select(pl.exclude(pl.Float64)))
    goes_on(folder, name, found.select(pl.col(pl.Float64)), expected.select(pl.col(pl.Float64)))


def resealed(data):
    return data[:-4] + zlib.crc32(data[:-4]).to_bytes(4, "little")


@pytest.mark.parametrize("name", CASES)
def test_damage_is_a_value_error_even_under_a_valid_checksum(name, tmp_path):
    whole, path, chance = (
        (VERSIONS[-1] / f"{name}.wakeful").read_bytes(),
        tmp_path / "m",
        random.Random(0),
    )
    for _ in range(40):
        data, place = bytearray(whole), chance.randrange(len(whole) - 4)
        data[place] ^= 1 << chance.randrange(8)
        for broken in (data, whole[:place]):
            path.write_bytes(broken)
            with pytest.raises(ValueError):
                wakeful.load(path)
        path.write_bytes(resealed(bytes(data)))
        # A changed weight can be another valid model, which must then be safe to use.
        with contextlib.suppress(ValueError), np.errstate(all="ignore"):
            CASES[name].run(wakeful.load(path), LATE)


@pytest.mark.parametrize(
    "description",
    [
        "[" * 100_000,
        "3",
        '{"dict":[["model","os"]]}',
        '{"system":"x"}',
        '{"foreign":0}',
        '{"dict":[["model","Learner"]]}',
    ],
    ids=lambda text: text[:20],
)
def test_a_hostile_description(description, tmp_path):
    (tmp_path / "m").write_bytes(
        _core.seal([("description", 2, description.encode()), ("state", 2, b"\xff" * 9)])
    )
    with pytest.raises(ValueError, match="damaged"):
        wakeful.load(tmp_path / "m")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    data = bytearray((VERSIONS[0] / "rates.wakeful").read_bytes())
    data[8] = 99
    (tmp_path / "m").write_bytes(resealed(bytes(data)))
    with pytest.raises(ValueError, match="version 99.*upgrade"):
        wakeful.load(tmp_path / "m")


def test_labels_of_many_types_survive(tmp_path):
    tasks = [
        None,
        2**70,
        1.5,
        b"\xff",
        dt.date(2024, 1, 1),
        dt.datetime(2024, 1, 1, 5),
        dt.timedelta(3),
    ]
    tasks += [Decimal("1.10"), frozenset("ab"), ((1, "\ud800"), None), np.int8(3)]
    model = wakeful.RateEstimator(n_experts=4)
    model.run([1] * len(tasks), tasks)
    model.save(tmp_path / "m")
    assert wakeful.load(tmp_path / "m").rates == model.rates


def latest_only(t):
    return [0] * (t - 1) + [1]


def test_code_can_be_pickled_but_not_saved(tmp_path):
    learner = wakeful.Learner(rules.MixPastPosteriors(scheme=latest_only), 2)
    learner.run([[0, 1]] * 3)
    classifier = wakeful.ConformalClassifier(GaussianNB()).fit(*blobs(rows=12, classes=2))
    for model, ask in [
        (learner, lambda m: m.weights()),
        (classifier, lambda m: m.predict_p([[0, 0]])),
    ]:
        same(ask(pickle.loads(pickle.dumps(model))), ask(model))
        with pytest.raises(ValueError, match="runs no code; pickle"):
            model.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())
