import os
from pathlib import Path

import matplotlib
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from wakeful import _core
from wakeful._cli import main

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("WAKEFUL_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference results. Once it is named, it must be whole."""
    if not os.environ.get("WAKEFUL_DATA"):
        pytest.skip("WAKEFUL_DATA is not set")
    return Path(os.environ["WAKEFUL_DATA"]).resolve()


@pytest.fixture(params=_core.simd_levels())
def simd_level(request):
    _core.choose_simd_level(request.param)
    yield request.param
    _core.choose_simd_level(_core.simd_levels()[0])


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, stdin=None):
        words = [w for a in arguments for w in (a.split() if isinstance(a, str) else map(str, a))]
        result = CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
