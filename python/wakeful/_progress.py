"""Progress bars, and what an interrupted call says about itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from wakeful import _checks

Report = Callable[[int], object] | None


@contextmanager
def tracked(progress: bool, total: int | None, unit: str, *, kept: bool = True) -> Iterator[Report]:
    """Gives the callback for the core. `kept` says whether finished steps outlive a stop."""
    bar = None
    if _checks.flag("progress", progress):
        from tqdm.auto import tqdm

        bar = tqdm(total=total, unit=f" {unit}", unit_scale=True, delay=0.5, leave=False)
    try:
        yield None if bar is None else lambda done: bar.update(done - bar.n)
    except BaseException as error:
        if (done := steps_done(error)) is not None:
            after = "the model has learned them and can go on" if kept else "nothing was changed"
            error.add_note(f"wakeful stopped after {done:,} of {total:,} {unit}; {after}")
        raise
    finally:
        if bar is not None:
            bar.close()


def steps_done(error: BaseException) -> int | None:
    """How far the core had got, if `error` stopped it."""
    return getattr(error, "steps_done", None)
