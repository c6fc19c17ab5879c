"""Which NPC a word on the command line means, as ids may be integers or strings."""

import re
from pathlib import Path

from retinue.inspector.history import has_npc
from retinue.model.npc_ids import NpcId

_INTEGER = "0|-?[1-9][0-9]{0,18}"


def npc_named(journal: Path, text: str) -> NpcId:
    """Digits mean the integer if the journal has it, and else the string. In double quotes they mean the string."""
    if re.fullmatch(_INTEGER, text) and has_npc(journal, int(text)):
        return int(text)
    return text[1:-1] if re.fullmatch(f'"({_INTEGER})"', text) else text
