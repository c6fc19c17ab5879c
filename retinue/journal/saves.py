"""A saved game: the crowd and the game's own state, as bytes."""

from msgspec import Struct

from retinue.journal import codec
from retinue.model.errors import JournalError
from retinue.state.crowd import Crowd
from retinue.state.inputs import FORMAT

MAX_SAVE_BYTES = 1_000_000_000
_MAGIC = b"Retinue save"


class Save(Struct):
    crowd: Crowd
    game_state: bytes | None

    def to_bytes(self) -> bytes:
        data = _MAGIC + FORMAT.to_bytes(2) + codec.encode(self)
        if len(data) > MAX_SAVE_BYTES:
            raise JournalError(f"the save would be over {MAX_SAVE_BYTES:,} bytes, and could not be loaded")
        return data

    @classmethod
    def from_bytes(cls, data: bytes) -> "Save":
        if not isinstance(data, bytes | bytearray | memoryview):
            raise JournalError(f"save= takes the bytes that save() returned, not a {type(data).__name__}")
        if len(data) > MAX_SAVE_BYTES:
            raise JournalError(f"the save is over {MAX_SAVE_BYTES:,} bytes")
        header = len(_MAGIC) + 2
        if data[: len(_MAGIC)] != _MAGIC:
            raise JournalError("these bytes are not a Retinue save")
        codec.check_format(int.from_bytes(data[len(_MAGIC) : header]), "the save")
        return codec.decode(bytes(data[header:]), cls, "the save")
