"""Saving and pickling models. docs/saved-format.md has the format."""
