"""The names of a typed graph's types and relations, and their numbers in the C API."""

import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from ._errors import ArgumentError

Relation: TypeAlias = tuple[str, str, str]  # source type, name, destination type

T = TypeVar("T")

_brief = reprlib.Repr()
_brief.maxlist, _brief.maxstring = 12, 60


def checked_relation(given: Any) -> Relation:
    if not (isinstance(given, tuple) and [isinstance(part, str) for part in given] == [True] * 3):
        raise ArgumentError(
            f"a relation is three strings, (source type, name, destination type), not {given!r}"
        )
    return str(given[0]), str(given[1]), str(given[2])


def require_mapping(given: Any, name: str, keys: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping):
        raise ArgumentError(
            f"the graph is typed, so {name} must be a dict by {keys}, not {type(given).__name__}"
        )
    return given


class Schema:
    def __init__(self, types: Iterable[str], relations: Iterable[Relation]) -> None:
        self.types = tuple(types)
        self.relations = tuple(relations)
        self._type_numbers = {name: t for t, name in enumerate(self.types)}
        self._relation_numbers = {relation: r for r, relation in enumerate(self.relations)}
        self.sides = [
            (self._type_numbers[src], self._type_numbers[dst]) for src, _, dst in self.relations
        ]

    def type_number(self, given: Any, name: str) -> int:
        if given not in self._type_numbers:
            known = _brief.repr(list(self.types))
            raise ArgumentError(f"{name} names the type {given!r}, but the graph's are {known}")
        return self._type_numbers[given]

    def relation_number(self, given: Any, name: str) -> int:
        """A relation may go by its middle name, if no other has that."""
        if given in self._relation_numbers:
            return self._relation_numbers[given]
        named = [relation for relation in self.relations if relation[1] == given]
        if len(named) == 1:
            return self._relation_numbers[named[0]]
        others = "that could be any of" if named else "the graph's are"
        known = _brief.repr(named or list(self.relations))
        raise ArgumentError(f"{name} names the relation {given!r}, but {others} {known}")

    def by_type(self, given: Mapping[str, T] | None, name: str) -> dict[int, T]:
        """The values that are not None, by number and in their own order."""
        items = {} if given is None else require_mapping(given, name, "type")
        return {self.type_number(key, name): v for key, v in items.items() if v is not None}

    def by_relation(self, given: Mapping[Any, T] | None, name: str) -> dict[int, T]:
        found: dict[int, T] = {}
        for key, value in (
            {} if given is None else require_mapping(given, name, "relation")
        ).items():
            if (number := self.relation_number(key, name)) in found:
                raise ArgumentError(f"{name} names {self.relations[number]} twice")
            if value is not None:
                found[number] = value
        return found

    def named_reverses(self, number: int) -> list[int]:
        """The relations that lead back, and whose names differ from this one's by "rev_"."""
        src, name, dst = self.relations[number]
        names = [f"rev_{name}", *([name.removeprefix("rev_")] if name.startswith("rev_") else [])]
        keys = [(dst, other, src) for other in names]
        return [self._relation_numbers[key] for key in keys if key in self._relation_numbers]

    def reverse_of(self, number: int) -> int:
        """The relation that is named as this one's reverse, or else the only one that could be."""
        src, _, dst = relation = self.relations[number]
        back = [other for other in self.relations if (other[0], other[2]) == (dst, src)]
        named = [self.relations[other] for other in self.named_reverses(number)]
        found = named or ([relation] if src == dst else back)
        if len(found) != 1:
            raise ArgumentError(
                f"the reverse of {relation} could be any of {found}: name it in reverse_relations="
                if found
                else f"{relation} has no reverse to exclude: pass exclude_pairs=True"
            )
        return self._relation_numbers[found[0]]
