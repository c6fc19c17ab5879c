"""Pickled messages over a socket."""

import pickle
import socket
import struct
from typing import Any

_LENGTH = struct.Struct("Q")


class Channel:
    """It reads no further than one message, so the socket is readable whenever another has come."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    def send(self, message: object, /) -> None:
        body = pickle.dumps(message)
        self.socket.sendall(_LENGTH.pack(len(body)) + body)

    def recv(self) -> Any:
        return pickle.loads(self._read(*_LENGTH.unpack(self._read(_LENGTH.size))))

    def _read(self, size: int) -> bytearray:
        rest = memoryview(data := bytearray(size))
        while rest:
            if not (count := self.socket.recv_into(rest, 0, socket.MSG_WAITALL)):
                raise EOFError("the process ended")
            rest = rest[count:]
        return data
