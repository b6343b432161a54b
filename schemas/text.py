"""Text that comes from outside."""


def decode_text(data: bytes) -> str:
    """A file as a person may have saved it: what its byte order mark says, or else UTF-8, or else Windows-1252."""
    from bs4 import UnicodeDammit  # every command imports this module, and few read text

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""


def printable(text: str) -> str:
    """With nothing in it that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
