"""The one type that may be written to a caller."""

from typing import Any, final


@final
class Masked:
    """JSON that a caller may see. It comes from a `ReplyMasker` or from `authored`."""

    __slots__ = ("value",)
    value: Any

    def __init__(self) -> None:
        raise TypeError("only a ReplyMasker or authored() makes a Masked")


def _seal(value: Any) -> Masked:
    masked = object.__new__(Masked)
    masked.value = value
    return masked


def authored(value: Any) -> Masked:
    """For JSON that the gateway itself wrote. Nothing an agent said belongs here unmasked."""
    return _seal(value)
