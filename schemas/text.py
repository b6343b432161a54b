"""Text that comes from outside."""

import charset_normalizer


def decode_text(data: bytes) -> str:
    """A file as a person may have saved it. Empty if the bytes are not text."""
    return str(charset_normalizer.from_bytes(data, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"]).best() or "")


def printable(text: str) -> str:
    """With nothing in it that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
