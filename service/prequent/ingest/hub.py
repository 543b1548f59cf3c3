"""What a hubverse hub's configuration says about its targets, rounds and models."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import xxhash
lazy import yaml

from prequent.engine.records import allowed
from prequent.engine.settings import Settings
from prequent.errors import UsageError
from prequent.ingest.findings import Refusal

ORIGINS = ("origin_date", "reference_date", "forecast_date")
TIMES = ("target_end_date", "target_date", "date")
OTHER_ROLES = ("target", "horizon", "scenario_id", "round_id")

_STEPS = {"day": "1d", "week": "1w", "month": "1mo"}
_QUANTITIES = ("quantile", "sample", "mean", "median")
# Only this line of a model's metadata is parsed: teams' free text is often not valid YAML.
_ENSEMBLE = re.compile(rb"^ensemble_of_hub_models.*", re.MULTILINE)


@dataclass
class HubTarget:
    """`selector` is the task ids that name the target. `declared` holds fields of `Settings`."""

    selector: dict[str, str]
    kind: str
    keys: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    declared: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Hub:
    """`deadlines` date the rounds whose ids are not dates.

    `in_series` are the targets whose outcomes the time series gives. The oracle output repeats
    those without their versions.
    """

    folder: Path
    targets: Mapping[str, HubTarget] = field(default_factory=dict)
    origins: tuple[str, ...] = ORIGINS
    times: tuple[str, ...] = TIMES
    deadlines: Mapping[str, str] = field(default_factory=dict)
    in_series: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        """Leaves out the rounds, which grow every week without changing how old files read."""
        targets = {
            name: [each.selector, each.kind, each.keys, each.categories, each.declared]
            for name, each in self.targets.items()
        }
        facts = [targets, self.origins, self.times, self.in_series]
        return xxhash.xxh3_64_hexdigest(json.dumps(facts, sort_keys=True).encode())

    def is_model_folder(self, folder: Path) -> bool:
        return folder.parent.parent == self.folder and folder.parent.name != "target-data"

    def origin_of(self, file: str) -> str | None:
        return self.deadlines.get(max(filter(file.startswith, self.deadlines), key=len, default=""))

    def model_output(self) -> Path:
        named = _config(self.folder, "admin").get("model_output_dir")
        names = [str(named or "model-output"), "data-processed", "forecasts"]
        for name in names:
            if (self.folder / name).is_dir():
                return self.folder / name
        raise Refusal(f"it has no {names[0]} folder", "Name the top folder of the hub")

    def target_data(self, name: str) -> list[Path]:
        return sorted(self.folder.glob(f"target-data/{name}*"))

    def rounds(self) -> list[Any]:
        return list(_config(self.folder, "tasks").get("rounds", []))

    def ensembles(self) -> list[str]:
        """The models whose metadata says that they combine the hub's other models."""
        files = sorted(self.folder.glob("model-metadata/*.y*ml"))
        return [f.stem for f in files if any(map(_says_yes, _ENSEMBLE.findall(f.read_bytes())))]


def open_hub(folder: Path) -> Hub:
    """A hub with no `hub-config` is read from its files alone."""
    try:
        rounds = _config(folder, "tasks").get("rounds", [])
        variables = [r["round_id"] for r in rounds if r["round_id_from_variable"]]
        origins = tuple(dict.fromkeys([*(v for v in variables if "date" in v), *ORIGINS]))
        times = tuple(
            dict.fromkeys([*TIMES, _config(folder, "target-data").get("date_col", "date")])
        )
        targets: dict[str, HubTarget] = {}
        for task in (task for r in rounds for task in r["model_tasks"]):
            _describe(task, {*origins, *times, *OTHER_ROLES, *variables}, targets)
        deadlines = {
            f"{r['round_id']}-": r["submissions_due"]["end"]
            for r in rounds
            if not r["round_id_from_variable"] and "relative_to" not in r["submissions_due"]
        }
        for target in targets.values():
            Settings.parse(target.declared)
    except (LookupError, TypeError, AttributeError, ValueError, UsageError) as error:
        rule = f"hub-config/tasks.json does not follow the hubverse schema ({error!r})"
        raise Refusal(rule, "Check it with hubAdmin::validate_config") from None
    return Hub(folder, targets, origins, times, deadlines)


def hub_above(folder: Path) -> Hub | None:
    """The hub whose model output or target data this folder holds, if it has a sound config."""
    for top in folder.parents[:3]:
        inside = folder.relative_to(top).parts
        if (len(inside) == 2 or inside[0] == "target-data") and (top / "hub-config").is_dir():
            try:
                return open_hub(top)
            except Refusal:
                return None
    return None


def _config(folder: Path, name: str) -> Any:
    path = folder / "hub-config" / f"{name}.json"
    try:
        return {**json.loads(path.read_bytes())} if path.exists() else {}
    except (OSError, TypeError, ValueError) as error:
        raise Refusal(f"hub-config/{name}.json cannot be read: {error}", "Correct it") from None


def _describe(task: Any, roles: set[str], targets: dict[str, HubTarget]) -> None:
    for about in task["target_metadata"]:
        selector = {
            name: str(value[0] if isinstance(value, list) else value)
            for name, value in (about.get("target_keys") or {}).items()
        }
        name = selector["target"] if list(selector) == ["target"] else about["target_id"]
        target = targets.setdefault(name, HubTarget(selector, about["target_type"]))
        keys = [
            key
            for key, values in task["task_ids"].items()
            if key not in roles and key not in selector and allowed(values)
        ]
        target.keys = tuple(sorted({*target.keys, *keys}))
        target.declared |= dict(_declared(about, task["output_type"]))
        # A config lists only the current season's dates, and dates sort themselves.
        given = task["output_type"].get("pmf") or task["output_type"].get("cdf")
        if given and target.kind in ("ordinal", "nominal"):
            listed = allowed(given["output_type_id"])
            target.categories = tuple(dict.fromkeys([*target.categories, *listed]))
            target.declared["categories"] = list(target.categories)


def _declared(about: Any, outputs: Any) -> Iterator[tuple[str, object]]:
    if about.get("time_unit") in _STEPS:
        yield "step", _STEPS[about["time_unit"]]
    if about["target_type"] in ("ordinal", "date"):
        yield "ordered", True
    values = [outputs[output]["value"] for output in _QUANTITIES if output in outputs]
    for setting, bound, widest in (("lower", "minimum", min), ("upper", "maximum", max)):
        if values and all(bound in value for value in values):
            yield setting, float(widest(value[bound] for value in values))


@lru_cache(maxsize=64)
def _says_yes(line: bytes) -> bool:
    try:
        return bool(yaml.safe_load(line) == {"ensemble_of_hub_models": True})
    except yaml.YAMLError:
        return False
