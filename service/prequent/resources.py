"""Where the folders that ship with the package are."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """A wheel holds them inside the package, and a checkout at its top level."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parents[1] / folder
