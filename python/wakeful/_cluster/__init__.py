"""Independent groups on a Dask cluster."""


def is_dask(frame: object) -> bool:
    return type(frame).__module__.startswith("dask")
