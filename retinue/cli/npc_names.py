"""Which NPC a word on the command line means, as ids may be integers or strings."""

from pathlib import Path

from retinue.inspector.history import has_npc
from retinue.inspector.names import INTEGER
from retinue.model.npc_ids import NpcId


def npc_named(journal: Path, text: str) -> NpcId:
    """Digits mean the integer if the journal has it, and else the string. In double quotes they mean the string."""
    if INTEGER.fullmatch(text) and has_npc(journal, int(text)):
        return int(text)
    return text[1:-1] if text[:1] == text[-1:] == '"' and INTEGER.fullmatch(text[1:-1]) else text
