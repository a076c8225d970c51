"""Refuses an assignment that looks like a setting, but would change nothing."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from ._errors import SettingError


def passed_to(call: str, names: str, **synonyms: str) -> dict[str, str]:
    """Advice for options of `call`, and for other libraries' names for them."""
    options = {name: name for name in names.split()} | synonyms
    return {name: f"pass {option}= to {call}" for name, option in options.items()}


class FixedOptions:
    """`_FIXED` maps the names that cannot be assigned to what to do instead."""

    _FIXED: ClassVar[Mapping[str, str]] = {}

    def _advice(self, name: str) -> str | None:
        return self._FIXED.get(name)

    if not TYPE_CHECKING:  # It would make every misspelled attribute pass.

        def __setattr__(self, name: str, value: object) -> None:
            advice = self._advice(name)
            # A user's subclass may keep its own options under these names.
            if advice and type(self).__module__.startswith(f"{__package__}."):
                raise SettingError(f"setting {type(self).__name__}.{name} has no effect: {advice}")
            super().__setattr__(name, value)
