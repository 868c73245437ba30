"""The base of every group of settings. Groups import nothing heavy, so a cached run starts quickly."""

from typing import Any

from pydantic import AfterValidator, BaseModel, ConfigDict

from re3sum.components import parse_components

# As `json_schema_extra`, marks a setting that is newer than format 1. Its default value is omitted from
# cache keys, so that models trained before it existed stay cached.
OMIT_DEFAULT_FROM_KEY: dict[str, Any] = {"omit_default_from_key": True}


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def make_component_validator(setting: str) -> AfterValidator:
    def validate_name(value: str) -> str:
        parse_components(setting, value)
        return value

    return AfterValidator(validate_name)
