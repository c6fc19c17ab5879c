"""What PyInstaller needs to build a game. It finds this folder through an entry point, and sets the files' names."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
