"""Reads settings: flags first, then the environment, then a TOML file."""

import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_settings import SettingsError

from processors.schema.tariffs import Extra, FlatFare, Period, Tariff, Taximeter
from processors.schema.territories import City, FareArea, Zone
from topology.errors import HexhailError
from topology.settings import Settings
from topology.settings.environment import Environment, nearest_name, unknown_variables
from topology.settings.paths import anchor_paths
from topology.settings.warehouse import WarehouseSettings
from topology.settings.webhooks import Webhook

_UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")
_TABLES = ("cities", "zones", "fare_areas", "tariffs")
_Kind = TypeVar("_Kind", bound=Settings)


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    return _load(Settings, file, flags)


def load_warehouse_settings(file: Path | None = None, **flags: Any) -> WarehouseSettings:
    return _load(WarehouseSettings, file, flags)


def environment_warnings() -> list[str]:
    return [*unknown_variables(os.environ.items(), WarehouseSettings.model_fields)]


def _load(kind: type[_Kind], file: Path | None, flags: dict[str, Any]) -> _Kind:
    # One file can serve the stages and the warehouse.
    others = WarehouseSettings.model_fields.keys() - kind.model_fields.keys()
    try:
        chosen = {name: value for name, value in flags.items() if value is not None}
        chosen = anchor_paths(Environment(kind)(), Path()) | {"config": file and file.absolute()} | chosen
        unused = others | chosen.keys()
        in_file = {name: value for name, value in _read_file(file).items() if name not in unused}
        return kind(**anchor_paths(in_file, Path() if file is None else file.parent) | chosen)
    except SettingsError as error:
        raise HexhailError(f"{error}: a list or table in the environment must be JSON") from None
    except ValidationError as error:
        # A misspelt key first, since it may be why another is missing.
        problem = min(error.errors(), key=lambda each: each["type"] not in _UNKNOWN)
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] in _UNKNOWN:
            raise HexhailError(f"{file or 'the environment'}: {_unknown(problem['loc'])}") from None
        cause = problem["msg"].removeprefix("Value error, ")
        is_table = name.startswith(_TABLES) and isinstance(problem["input"], dict)
        # Any part of a webhook may hold its secret or its URL, so none is shown.
        if not name or is_table or name.startswith("webhooks"):
            raise HexhailError(f"setting {name}: {cause}" if name else cause) from None
        shown = repr(problem["input"])
        # An address with an @ may hold a password.
        if str(name).endswith(("password", "_key", "webhook")) or "@" in shown:
            shown = "not valid"
        raise HexhailError(f"setting {name} is {shown}: {cause}") from None


def _unknown(path: tuple[int | str, ...]) -> str:
    name, key = ".".join(map(str, path)), str(path[-1])
    tables: dict[str, Collection[str]] = {
        "cities": City.model_fields,
        "zones": Zone.model_fields,
        "fare_areas": FareArea.model_fields,
        "tariffs": Tariff.__struct_fields__,
        "periods": Period.__struct_fields__,
        "extras": Extra.__struct_fields__,
        "flat_fares": FlatFare.__struct_fields__,
        "webhooks": Webhook.model_fields,
    }
    known: Collection[str] = WarehouseSettings.model_fields
    if len(path) > 2:
        is_meter = len(path) > 3 and path[-2] == "meter"
        known = Taximeter.__struct_fields__ if is_meter else tables[str(path[-3])]
    if known is City.model_fields and key in WarehouseSettings.model_fields:
        return (
            f"there is no setting named {name}: {key} is the same in every city, so set it at the top level"
        )
    if key not in known and key in WarehouseSettings.model_fields:
        return f"there is no setting named {name}: move {key} above the first line in square brackets"
    return f"there is no setting named {name}: the nearest is {nearest_name(key, known)}"


def _read_file(file: Path | None) -> dict[str, Any]:
    if file is None:
        return {}
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise HexhailError(f"cannot read the settings file {file}: {error.strerror}") from None
    except ValueError as error:
        raise HexhailError(f"{file} is not TOML in UTF-8: {error}") from None
