"""What a caller or an agent imports."""

from importlib import import_module
from typing import TYPE_CHECKING

from colonygate.client.current import VerifiedCall, acting_as, current_call
from colonygate.protocol.receipt import Code, Receipt

__all__ = ["Code", "Receipt", "Signer", "VerifiedCall", "acting_as", "current_call"]

if TYPE_CHECKING:
    from colonygate.client.signer import Signer
else:
    # The gateway imports this package too, and has no use for httpx or the SDK.
    _MODULES = {"Signer": "signer"}

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
