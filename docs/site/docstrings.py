"""Docstrings describe a parameter on the line of its name, where NumPy's style has a type."""

import re
import textwrap

import griffe

_PARAMETERS = re.compile(r"^Parameters\n-+\n(.*?)(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)
_EXAMPLE = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)


def _listed(section: re.Match[str]) -> str:
    entries = (entry.partition(" : ") for entry in re.split(r"\n(?=\S)", section[1]))
    return "\n".join(f"- `{names}`: {textwrap.dedent(text)}" for names, _, text in entries)


class AsMarkdown(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring is not None:
            text = _PARAMETERS.sub(_listed, obj.docstring.value)
            obj.docstring.value = _EXAMPLE.sub(r"```pycon\n\g<0>\n```", text)
