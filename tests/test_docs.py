"""The examples and the code in the docs run, the docs' links lead somewhere, and the API reference is current."""

import os
import re

import pytest

from tests.kit import ROOT, python
from tests.test_public_api import PUBLIC, exports, functions_in, is_definition

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = {
    "asyncio_loop.py": "ada has eaten",
    "pygame_loop.py": "3 apples",
    "ecs_esper.py": "0 rats left, 2 guards at their posts",
    "model_mesa.py": "over three meals each: True; the same on a second run: True",
    "aliens_turret.py": "the turret holds",
    "guard.py": "guard-1: take_cover",
    "custom_planner.py": "courier: walk('mill')",
    "dask_village.py": "the same digest as inline: True",
    "roguelike_tcod.py": "the hero wins",
    "dask_zones.py": "4 parcels delivered; at home: [['ada', 'bo'], ['cy', 'di']]",
    "hex_skirmish.py": "the raiders take the town",
    "rival_realms.py": "the duchy rules all four towns",
    "pddl_npc.py": "porter: drop('ink', 'study')",
}
ARGUMENTS = {"roguelike_tcod.py": ["--demo"]}
HEADLESS = os.environ | {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


def complaints(done):
    """Standard error, but for the warning that depends only on how busy the computer is, and SDL's greeting."""
    return re.sub(r"(?m)(.*: the lockstep tick has waited |^SYSTEM:|^RENDER:).*\n", "", done.stderr)


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))


def output_of(page):
    """What the page says that its code prints."""
    return "".join(re.findall(r"^It prints:\n\n```text\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))


def sections(text, marker):
    parts = re.split(rf"(?m)^{marker} (.*)\n", text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_a_pages_code_runs_from_top_to_bottom(page, tmp_path):
    (tmp_path / "page.py").write_text(code_of(page), encoding="utf-8")
    done = python("page.py", cwd=tmp_path, env=HEADLESS)
    assert (done.returncode, complaints(done)) == (0, "")
    if output_of(page) or page.parent.name == "recipes":
        assert done.stdout == output_of(page) != ""


@pytest.mark.parametrize("example", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_an_example_plays_to_its_end(example, tmp_path):
    done = python(ROOT / "examples" / example, *ARGUMENTS.get(example, []), cwd=tmp_path, env=HEADLESS)
    assert (done.returncode, complaints(done)) == (0, "")
    assert EXAMPLES[example] in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_no_page_has_what_a_merge_left_behind():
    pages = [*PAGES, ROOT / "CHANGELOG.md"]
    assert [page.name for page in pages if re.search(r"^[<=>]{7}", page.read_text(encoding="utf-8"), re.M)] == []


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_api_reference_is_what_the_docstrings_give(tmp_path):
    done = python(ROOT / "docs" / "make_api.py", tmp_path / "api.md")
    assert (done.returncode, done.stderr) == (0, "")
    is_current = (tmp_path / "api.md").read_text("utf-8") == (ROOT / "docs" / "api.md").read_text("utf-8")
    assert is_current, "run `make docs`"


@pytest.mark.parametrize("package", PUBLIC)
def test_the_api_reference_has_every_public_name_and_method(package):
    entries = sections(sections((ROOT / "docs" / "api.md").read_text("utf-8"), "##")[package], "###")
    assert sorted(entries) == sorted(exports(package))
    for name, thing in exports(package).items():
        members = [member for member, _ in functions_in(name, thing) if "." in member] if is_definition(thing) else []
        missing = [
            member
            for member in members
            if not re.search(rf"`(async |condition\.)?{member.split('.')[1]}\b", entries[name])
        ]
        assert not missing
