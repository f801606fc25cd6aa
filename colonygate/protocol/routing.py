"""What a call needs of an agent's place in the world."""

from dataclasses import dataclass
from typing import Any

from colonygate.protocol.members import read_id, read_members
from colonygate.protocol.refusals import Malformed

_LISTS = ("requiredResidency", "excludedJurisdictions", "preferredJurisdictions")
_WORDS = ("dataClassification", "originRegion")
_MAX_PLACES = 64


@dataclass(frozen=True, slots=True)
class Routing:
    required: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    preferred: tuple[str, ...] = ()
    classification: str | None = None
    origin: str | None = None


ANYWHERE = Routing()


def read_routing(value: Any) -> Routing:
    if value is None:
        return ANYWHERE
    members = read_members(value, "routing")
    # A misspelled requirement that was ignored would send data where it must not go.
    if len(members) != len(value) or members.keys() - {*_LISTS, *_WORDS}:
        raise Malformed(f"routing takes only {', '.join(_LISTS + _WORDS)}")
    required, excluded, preferred = (_places(members.get(name), name) for name in _LISTS)
    classification, origin = (read_id(members.get(name), name) for name in _WORDS)
    return Routing(required, excluded, preferred, classification, origin)


def _places(value: Any, what: str) -> tuple[str, ...]:
    places = value if type(value) is list else [value]
    if len(places) > _MAX_PLACES:
        raise Malformed(f"{what} lists more than {_MAX_PLACES} places")
    return tuple(name for place in places if (name := read_id(place, what)))
