"""The base of all settings models: immutable, with unknown keys rejected."""

from difflib import get_close_matches
from pathlib import PurePath
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from turncraft.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        if isinstance(value, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in value:
                if key not in known:
                    nearest = get_close_matches(str(key), known, n=1, cutoff=0)[0]
                    raise ValueError(f'unknown key "{key}". The nearest known one is "{nearest}".')
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _convert_path(cls, value: Any) -> Any:
        return str(value) if isinstance(value, PurePath) else value

    @classmethod
    def parse_values(cls, value: object) -> Self:
        """Return the validated model, or raise one `InputError` with every error and its key."""
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            messages = dict.fromkeys(
                ".".join(["config", *filter(_is_key, map(str, detail["loc"]))])
                + ": "
                + detail["msg"].removeprefix("Value error, ")
                for detail in error.errors()
            )
            raise InputError("\n".join(messages)) from None


def _is_key(part: str) -> bool:
    """A pydantic error location also names the union member it tried, as in `list[float]`."""
    return "[" not in part
