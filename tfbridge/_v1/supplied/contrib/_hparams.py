"""Hyperparameters that keep the type of their first value."""

from __future__ import annotations

import json
import numbers
import re
from typing import Any, Iterable, Iterator

from tfbridge._v1.supplied._errors import UnknownKeyError
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

_ASSIGNMENT = re.compile(
    r"([a-zA-Z][\w.]*)(?:\[\s*(\d+)\s*\])?\s*=\s*(\[[^\]]*\]|[^,\[]*)(?:,\s*|$)"
)
_NO_PROTOS = "HParamDef protos are not supplied. Use to_json and parse_json."
# A value must be of the first of these kinds that the hyperparameter's type is of.
_KINDS: tuple[Any, ...] = ((str, bytes), numbers.Integral, numbers.Number)


class HParams:
    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def:
            raise UnsupportedArgumentError(f"HParams was given hparam_def, but {_NO_PROTOS}")
        # By name: the type of the value or of its items, and whether it is a list.
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ConfigurationError(
                f"The name {name!r} is taken. Use set_hparam, or another name."
            )
        is_list = isinstance(value, (list, tuple))
        if is_list and not value:
            raise ConfigurationError(f"{name} is empty, so its type is unknown. Give it an item.")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        setattr(self, name, self._converted(name, value))

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self:
            return default
        if default is not None:
            self._converted(key, default)  # A default of another type is refused.
        return getattr(self, key)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def override_from_dict(self, values_dict: Any) -> HParams:
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def set_from_map(self, values_map: Any) -> HParams:
        return self.override_from_dict(values_map)

    def parse(self, values: str) -> HParams:
        """Override from text such as `rate=0.1,sizes=[8,4]`."""
        types = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, types))

    def parse_json(self, values_json: str) -> HParams:
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def to_proto(self, export_scope: Any = None) -> Any:
        raise UnsupportedArgumentError(_NO_PROTOS)

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        return self._model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"

    def _converted(self, name: str, value: Any) -> Any:
        if name not in self:
            raise UnknownKeyError(_unknown(name, self._hparam_types))
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list) != is_list:
            wanted = "a list" if is_list else "a single value"
            raise ConfigurationError(f"{name} cannot be {value!r}. Give {wanted}.")
        return [_cast(name, kind, item) for item in value] if is_list else _cast(name, kind, value)


def parse_values(
    values: str, type_map: dict[str, type], ignore_unknown: bool = False
) -> dict[str, Any]:
    """Read text such as `rate=0.1,sizes=[8,4]`. `sizes[1]=4` gives a dict by index."""
    parsed: dict[Any, Any] = {}
    for name, index, text in _assignments(values):
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ConfigurationError(_unknown(name, type_map))
        if text.startswith("["):
            if index:
                raise ConfigurationError(f"{name}[{index}] cannot be a list. Give one value.")
            value = [_read(name, type_map[name], item) for item in re.findall("[^ ,]+", text[1:-1])]
        else:
            value = _read(name, type_map[name], text)
        place, key = (parsed.setdefault(name, {}), int(index)) if index else (parsed, name)
        if not isinstance(place, dict) or key in place:
            raise ConfigurationError(f"{values!r} sets {name} twice. Set it once.")
        place[key] = value
    return parsed


def _unknown(name: str, known: Iterable[str]) -> str:
    return f"{name!r} is not one of {sorted(known)}. Add it with add_hparam."


def _assignments(text: str) -> Iterator[tuple[str, str | None, str]]:
    while text:
        match = _ASSIGNMENT.match(text)
        if match is None:
            raise ConfigurationError(f"Cannot read {text!r}. Write name=value,other=[1,2].")
        yield match[1], match[2], match[3]
        text = text[match.end() :]


def _read(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            spelled = {"true": "1", "True": "1", "false": "0", "False": "0"}
            return int(spelled.get(text, text)) != 0
        return kind(text)
    except ValueError:
        raise _wrong_type(name, kind, text) from None


def _cast(name: str, kind: type, value: Any) -> Any:
    if kind in (type(value), type(None)):
        return value
    required = next((family for family in _KINDS if issubclass(kind, family)), object)
    if not isinstance(value, required) or kind is bool or isinstance(value, bool):
        raise _wrong_type(name, kind, value)
    return kind(value)


def _wrong_type(name: str, kind: type, value: Any) -> ConfigurationError:
    return ConfigurationError(f"{name} cannot be {value!r}. Give a value of type {kind.__name__}.")
