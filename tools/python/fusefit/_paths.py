import os
from typing import TypeAlias

Path: TypeAlias = str | bytes | os.PathLike[str]


def file_name(path: Path) -> str:
    name = os.fsdecode(path)
    if "\0" in name:  # the system would stop reading there, and open another file
        raise ValueError(f"path: {name!r} holds a null character")
    return name
