"""Bytes to and from the autopilot, without ever waiting.

pymavlink's own connections block on a full serial port and share a UDP port with a second
listener, and either could swallow an "off".
"""

import os
import socket
from contextlib import suppress
from typing import Any

from canopy_spray.base.errors import InputError, import_extra
from canopy_spray.valves.settings import MavlinkSettings

READ_BYTES = 4096


class UdpPort:
    def __init__(self, link: str) -> None:
        kind, host, port = link.split(":")
        self._listens = kind == "udpin"
        address = (socket.gethostbyname(host), int(port))
        self._peer = None if self._listens else address
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        if self._listens:
            self._socket.bind(address)

    def read(self) -> bytes:
        try:
            data, sender = self._socket.recvfrom(READ_BYTES)
        except OSError:
            return b""
        if self._listens:
            self._peer = sender
        return data

    def write(self, data: bytes) -> None:
        if self._peer:
            with suppress(OSError):  # The next command follows at once.
                self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


class SerialPort:
    """Opens again after the cable has been out."""

    def __init__(self, device: str, baud: int) -> None:
        serial = import_extra("serial", "mavlink")
        self._serial: Any = serial.Serial(device, baud, timeout=0, exclusive=True)

    def read(self) -> bytes:
        try:
            if not self._serial.is_open:
                self._serial.open()
            return bytes(self._serial.read(READ_BYTES))
        except OSError:
            self._serial.close()
            return b""

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            os.write(self._serial.fileno(), data)  # pyserial would wait for room.

    def close(self) -> None:
        self._serial.close()


def open_port(settings: MavlinkSettings) -> UdpPort | SerialPort:
    try:
        if settings.link.startswith("udp"):
            return UdpPort(settings.link)
        return SerialPort(settings.link, settings.baud)
    except OSError as error:
        raise InputError(
            f"cannot open link {settings.link} ({error.strerror or error}); check its name and "
            "permissions, and that no other program holds it"
        ) from error
