"""A value that users write in the settings, and that the stages then store in their records."""

from typing import Any, Self, get_type_hints

from msgspec import Struct, to_builtins
from msgspec.structs import asdict, fields
from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema


class SettingsStruct(Struct, frozen=True, omit_defaults=True, gc=False):
    """Pydantic checks it once, when the settings are read. A stored one is read by msgspec, unchecked."""

    def check(self) -> None:
        """Raises `ValueError` if the fields do not fit together."""

    @classmethod
    def _checked(cls, given: dict[str, Any]) -> Self:
        (value := cls(**given)).check()
        return value

    @classmethod
    def _as_table(cls, given: object) -> object:
        if not isinstance(given, cls):
            return given
        defaults = {each.name: each.default for each in fields(cls)}
        return {name: value for name, value in asdict(given).items() if value != defaults[name]}

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        hints = get_type_hints(cls, include_extras=True)
        table = core_schema.typed_dict_schema(
            {
                each.name: core_schema.typed_dict_field(
                    handler.generate_schema(hints[each.name]), required=each.required
                )
                for each in fields(cls)
            },
            extra_behavior="forbid",
        )
        return core_schema.no_info_after_validator_function(
            cls._checked,
            core_schema.no_info_before_validator_function(cls._as_table, table),
            serialization=core_schema.plain_serializer_function_ser_schema(to_builtins),
        )
