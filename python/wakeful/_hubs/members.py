"""Which models the ensemble is made of, and why the others are not."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from wakeful import _checks
from wakeful._hubs.config import Config, Json, Target, as_list
from wakeful._hubs.spelling import Spelling
from wakeful._wording import Refusal, option


@dataclass(frozen=True)
class Members:
    # For each member, the targets to which it is held. With none, it counts for all.
    targets: dict[str, list[str]]
    # For each other model, the reason.
    left_out: dict[str, str]
    excluded: list[str]
    designated: bool

    def has(self, model: str, target: Target) -> bool:
        if (own := self.targets.get(model)) is None:
            return False
        names = Spelling([target.name, target.id])
        return not own or any(names.place(name) >= 0 for name in own)


def model_named(name: str, models: list[str], keyword: str) -> str:
    if (place := Spelling(models).place(name)) < 0:
        known = _checks.listing(models, 30)
        raise Refusal(f"{option(keyword)}: there is no model {name!r} among {known}")
    return models[place]


def choose(
    config: Config, models: list[str], named: Sequence[str] | None, exclude: Sequence[str]
) -> Members:
    excluded = sorted({model_named(name, models, "exclude") for name in exclude})
    left_out, targets, designated = dict[str, str](), dict[str, list[str]](), False
    if named is None:
        metadata = _metadata(config.folder / "model-metadata", models)
        designated = any(map(_is_designated, metadata.values()))
        for model in models if designated else ():
            about = metadata.get(model, "it has no file in model-metadata")
            if isinstance(about, dict) and _is_designated(about):
                targets[model] = list(map(str, as_list(about.get("designated_targets"))))
            else:
                left_out[model] = about if isinstance(about, str) else "not designated"
    elif list(named) != ["all"]:
        wanted = {model_named(name, models, "models") for name in named}
        left_out = {model: "not named" for model in models if model not in wanted}
    left_out |= dict.fromkeys(excluded, "excluded")
    members = {model: targets.get(model, []) for model in models if model not in left_out}
    if left_out and not members:
        raise Refusal(f"{option('exclude' if excluded else 'models')} leaves no model")
    return Members(members, left_out, excluded, designated)


def _is_designated(about: Json | str) -> bool:
    return isinstance(about, dict) and str(about.get("designated_model")).lower() == "true"


def _metadata(folder: Path, models: list[str]) -> dict[str, Json | str]:
    """Each model's, or why it cannot be read."""
    found: dict[str, Json | str] = {}
    names = Spelling(models)
    for path in sorted(folder.iterdir()) if folder.is_dir() else []:
        if path.suffix.lower() not in (".yml", ".yaml") or (place := names.place(path.stem)) < 0:
            continue
        try:
            # A name in another encoding must not cost a team its place.
            text = path.read_bytes().decode("utf-8-sig", "replace")
            about = next(yaml.safe_load_all(text), None)
        except (yaml.YAMLError, ValueError, OSError, RecursionError):
            about = None
        found[models[place]] = about if isinstance(about, dict) else f"{path.name} cannot be read"
    return found
