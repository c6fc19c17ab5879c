import codecs

import pytest

from retinue import DefinitionError
from retinue.agents.alien import load_rules
from retinue.datafiles import Source

PORT = Source.shipped("retinue.agents.alien", "port.toml").text


def test_a_copy_saved_on_windows_in_other_letter_case_is_the_same_rule_set(tmp_path):
    text = (
        PORT.replace('bullet = "Blaster"', 'Bullet = "BLASTER"')
        .replace('"gun"', '"Gun"')
        .replace("[[alien]]", "[[Alien]]")
    )
    (tmp_path / "mine.toml").write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert load_rules(tmp_path / "mine.toml") == load_rules()


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("hp = 4", 'hp = "four"', r"mine.toml, alien 2 \(Guard\), field hp: Expected `int`"),
        ("hp = 4", "hp = 0", r"alien 2 \(Guard\), field hp: Expected `int` >= 1"),
        ("hp = 4", "hit_points = 4", r"alien 2 \(Guard\): it contains unknown field `hit_points`"),
        ("hp = 4", "", r"alien 2 \(Guard\): it lacks the required field `hp`"),
        ("hp = 4", "hp = 4\nHP = 5", "hp is given twice"),
        ("hp = 4", "hp 4", r"mine.toml: Expected '='.*line \d+"),
        ('bullet = "Blaster"', 'bullet = "Blastr"', r"alien 2 \(Guard\), field bullet: .*Did you mean 'Blaster'"),
        ('bullet = "Blaster"', "", r"alien 2 \(Guard\), field bullet: an alien has a bullet if"),
        ('response = "charge"', 'response = "fly"', r"alien 1 \(Red Alien\), field response: there is no 'fly'"),
        ('name = "Guard"', 'name = "red alien"', r"alien 2 \(red alien\), field name"),
        ('["Red Alien", ', '["Imp", ', r"alien 5 \(Mantis Boss\), field splits_into"),
        ("speed = 16", "", r"bullet 4 \(Blaster\), field speed"),
        ("firing_frame = 4", "firing_frame = 8", "attack, field firing_frame"),
        ("hp = 4", "hp = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_names_the_file_the_entry_and_the_field(old, new, says):
    with pytest.raises(DefinitionError, match=says):
        load_rules(Source("mine.toml", PORT.replace(old, new, 1)))


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "wide.toml").write_text(PORT, encoding="utf-16")
    (tmp_path / "huge.toml").write_bytes(b"#" * 4_000_001)
    for name, says in {"wide": "not UTF-8", "huge": "over 4,000,000 bytes", "absent": "No such file"}.items():
        with pytest.raises(DefinitionError, match=f"{name}.toml: .*{says}"):
            load_rules(tmp_path / f"{name}.toml")
