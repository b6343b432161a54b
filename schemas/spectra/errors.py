"""The refusal that lets a file be read as something else."""

from rochelobe.schemas.errors import UnreadableError


class NoSpectrumError(UnreadableError):
    """The file is not damaged, but it holds no spectrum. It may hold a light curve."""
