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
        ("speed = 16", "speed = 16\nbounces = true", r"bullet 4 \(Blaster\), field lifetime"),
        ("hp = 4", "hp = 4\nfiring_frames = [2]", "field firing_frames: give both"),
        ("hp = 4", "hp = 4\nattack_frames = 3", "field firing_frames: give both"),
        ("hp = 4", "hp = 4\nattack_frames = 3\nfiring_frames = [2, 4]", "no higher than attack_frames, 3"),
        ("hp = 4", "hp = 4\nattack_frames = 3\nfiring_frames = [2, 2]", "field firing_frames: they must rise"),
        ("hp = 4", 'hp = 4\nfragments = "shotgun"', "field fragments: it must be a projectile"),
        ("hp = 4", 'hp = 4\nfragments = "Gore"', "field fragments: there is no 'Gore'"),
        ("clip = 20", "clip = 0", "player, field clip"),
        ("clip = 20", "knockback = nan", "player, field knockback"),
        ("hp = 4", "hp = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_names_the_file_the_entry_and_the_field(old, new, says):
    with pytest.raises(DefinitionError, match=says):
        load_rules(Source("mine.toml", PORT.replace(old, new, 1)))


def test_a_rule_set_is_found_by_its_name_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_rules("port") == load_rules() != load_rules("AMIGA")
    with pytest.raises(DefinitionError, match="amgia: it is neither a file nor a rule set, which are port and amiga"):
        load_rules("amgia")
    (tmp_path / "amiga").write_text(PORT, encoding="utf-8")
    assert load_rules("amiga") == load_rules()


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "wide.toml").write_text(PORT, encoding="utf-16")
    (tmp_path / "huge.toml").write_bytes(b"#" * 4_000_001)
    for name, says in {"wide": "not UTF-8", "huge": "over 4,000,000 bytes", "absent": "No such file"}.items():
        with pytest.raises(DefinitionError, match=f"{name}.toml: .*{says}"):
            load_rules(tmp_path / f"{name}.toml")
