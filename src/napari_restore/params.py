"""Parameter declarations, read once for Python, the widgets and the command line."""

import dataclasses
import math
import numbers
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, get_args, get_origin, get_type_hints

import numpy as np
from docstring_parser import Docstring, DocstringStyle, parse


class RestoreError(ValueError):
    """An input that cannot be processed. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Range:
    """Inclusive limits of a numeric parameter.

    Parameters
    ----------
    low, high
        Smallest and largest value allowed.
    odd
        Whether only odd integers are allowed.
    """

    low: float
    high: float = math.inf
    odd: bool = False


@dataclass(frozen=True)
class Advanced:
    """Marks a parameter that most users never touch."""


class Attachment(ABC):
    """A parameter that is data. The front ends fill it from a layer or a file."""

    @classmethod
    @abstractmethod
    def of(cls, value: Any) -> Self:
        """Return `value` as this class, or raise `RestoreError`."""

    @abstractmethod
    def as_json(self) -> dict[str, Any]:
        """Return the data, or what identifies it, for a recipe."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.as_json() == other.as_json()

    def __hash__(self) -> int:
        return hash(self.as_json()["sha256"])


@dataclass(frozen=True)
class Parameter:
    """One field of a method, as the front ends need it.

    Attributes
    ----------
    name, default, help
        The field's name, its default (None if it is required) and its entry in the class docstring.
    kind
        ``bool``, ``int``, ``float``, ``str``, ``Path`` or an `Attachment`.
    many
        Whether the value is a tuple of that kind.
    choices
        The values allowed for a ``str``.
    optional
        Whether ``None`` is allowed, meaning "estimate it from the image".
    limits
        The values allowed for a number.
    advanced
        Whether a widget folds it away.
    """

    name: str
    default: Any
    help: str
    kind: Any
    many: bool
    choices: tuple[str, ...]
    optional: bool
    limits: Range
    advanced: bool

    @property
    def required(self) -> bool:
        """Whether it has no default."""
        return self.default is None and not self.optional

    @property
    def is_attachment(self) -> bool:
        """Whether it is data, to be taken from a layer or a file."""
        return issubclass(self.kind, Attachment)

    def checked(self, value: object) -> object:
        """Return `value` as a plain Python value, or raise `RestoreError`."""
        if value is None and self.optional:
            return None
        if self.is_attachment:
            return self.kind.of(value)
        is_list = self.many and isinstance(value, tuple | list | np.ndarray)
        items: Any = value if is_list else [value]
        if not all(map(self._allows, items)):
            wanted = "a list, each item " * self.many + self._wanted()
            remedy = ", or left out to estimate it" if self.optional else ""
            raise RestoreError(f"{self.name} is {value!r}; it must be {wanted}{remedy}.")
        return tuple(map(self.kind, items)) if self.many else self.kind(value)

    def _allows(self, value: object) -> bool:
        if self.choices:
            return isinstance(value, str) and value in self.choices
        if self.kind is Path:
            return isinstance(value, str | os.PathLike)
        is_flag = isinstance(value, bool | np.bool_)
        if is_flag or self.kind is bool:
            return is_flag and self.kind is bool
        if not isinstance(value, numbers.Real):
            return False
        number = float(value)
        return (
            math.isfinite(number)
            and self.limits.low <= number <= self.limits.high
            and (self.kind is float or number.is_integer())
            and (not self.limits.odd or number % 2 == 1)
        )

    def _wanted(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if self.kind is bool:
            return "True or False"
        if self.kind is Path:
            return "a path"
        noun = "a number" if self.kind is float else "a whole number"
        if self.limits.odd:
            noun = "an odd number"
        if math.isinf(self.limits.high):
            return f"{noun} of at least {self.limits.low:g}"
        return f"{noun} from {self.limits.low:g} to {self.limits.high:g}"


def _docstring(method: type) -> Docstring:
    return parse(method.__doc__ or "", DocstringStyle.NUMPYDOC)


def summary(method: type) -> str:
    """Return the first line of a method's docstring."""
    return _docstring(method).short_description or ""


@cache
def parameters(method: type) -> tuple[Parameter, ...]:
    """Describe the fields of a method from its annotations and its docstring."""
    helps = {entry.arg_name: entry.description or "" for entry in _docstring(method).params}
    hints = get_type_hints(method, include_extras=True)
    described = []
    for field in dataclasses.fields(method):
        hint = hints[field.name]
        declared, *markers = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        kind, *others = get_args(declared) if isinstance(declared, UnionType) else (declared,)
        many, choices = get_origin(kind) is tuple, get_args(kind) * (get_origin(kind) is Literal)
        described.append(
            Parameter(
                name=field.name,
                default=None if field.default is dataclasses.MISSING else field.default,
                help=" ".join(helps[field.name].split()),
                kind=get_args(kind)[0] if many else str if choices else kind,
                many=many,
                choices=choices,
                optional=NoneType in others,
                limits=next((m for m in markers if isinstance(m, Range)), Range(-math.inf)),
                advanced=Advanced() in markers,
            )
        )
    return tuple(described)


class Settings:
    """A frozen, keyword-only dataclass whose fields are checked against their declarations."""

    @property
    def declared(self) -> tuple[Parameter, ...]:
        """The description of each field."""
        kind: type = type(self)
        return parameters(kind)

    def __post_init__(self) -> None:
        for parameter in self.declared:
            value = parameter.checked(getattr(self, parameter.name))
            object.__setattr__(self, parameter.name, value)

    def as_json(self) -> dict[str, Any]:
        """Return the fields as JSON data."""

        def plain(value: Any) -> Any:
            if isinstance(value, Attachment):
                return value.as_json()
            return list(value) if isinstance(value, tuple) else value

        return {p.name: plain(getattr(self, p.name)) for p in self.declared}
