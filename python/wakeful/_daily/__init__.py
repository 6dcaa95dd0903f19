"""The daily run: a combiner kept in a file, with the history of what it issued."""
