"""Reading any file, stream or frame as polars columns, and writing them."""
