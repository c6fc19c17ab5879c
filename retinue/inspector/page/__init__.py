"""The page itself: one HTML document, with its style and its script's modules inside."""

from base64 import b64encode
from importlib.resources import files
from string import Template

import msgspec


def page_with(recording: object | None) -> str:
    """With no recording, it asks the server from which it came."""
    folder = files(__name__)
    modules = {
        file.name: f"data:text/javascript;base64,{b64encode(file.read_bytes()).decode()}"
        for file in sorted(folder.joinpath("script").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    return Template(folder.joinpath("page.html").read_text("utf-8")).substitute(
        css=folder.joinpath("page.css").read_text("utf-8"),
        modules=_as_script({"imports": modules}),
        recording=_as_script(recording),
    )


def _as_script(data: object) -> str:
    return msgspec.json.encode(data).decode().replace("<", "\\u003c")  # so that nothing can end the element
