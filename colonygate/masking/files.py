"""The bytes of a file part: JSON is masked as data, whatever the file is called."""

import base64
import codecs

from colonygate.masking.data import DataMasker
from colonygate.protocol.replies import not_understood

_ALPHABET = bytes.maketrans(b"-_", b"+/")


def mask_file(
    encoded: str, data: DataMasker, *, called_json: bool, passes: bool, maybe_twice: bool
) -> str | None:
    """The file as the caller may have it, or None. `passes` says so of files that are no JSON."""
    content = _decoded(encoded)
    if content is None:
        raise not_understood("a file in it is not base64")
    layers = 1
    # Over 0.3 REST, a2a-sdk encodes a file's base64 in base64 again.
    if maybe_twice and (inner := _decoded(content)):
        content, layers = inner, 2
    start = content.removeprefix(codecs.BOM_UTF8).lstrip()[:1]
    text = content.decode(errors="replace") if start in (b"{", b"[", b'"') else ""
    masked = data.mask_json(text) if text.encode() == content else None
    if masked is None:
        # What is meant as JSON and cannot be read may hold any field.
        unreadable = called_json or data.names_a_rule(text)
        return encoded if passes and not unreadable else None
    if masked == text:
        return encoded
    content = masked.encode()
    for _ in range(layers):
        content = base64.b64encode(content)
    return content.decode()


def _decoded(encoded: str | bytes) -> bytes | None:
    """Protobuf's JSON allows either alphabet, and no padding."""
    raw = (encoded.encode() if isinstance(encoded, str) else encoded).translate(_ALPHABET, b"\r\n")
    try:
        return base64.b64decode(raw + b"=" * (-len(raw) % 4), validate=True)
    except ValueError:
        return None
