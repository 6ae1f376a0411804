# SPDX-License-Identifier: GPL-2.0
"""Carry standard input, output and error between this process and a guest's virtio ports.

The ports have flow control, so a slow reader holds the command up, and loses nothing.
Our own descriptors may be non-blocking, as another process can share them.
"""

import os
import select
import socket
import threading
from contextlib import suppress

CHUNK = 1 << 16


class Port:
    """Port FD + 1 of the guest, for our file descriptor FD."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.ours, self.qemus = socket.socketpair()

    def qemu_args(self) -> list[str]:
        return ["-chardev", f"socket,id=std{self.fd},fd={self.qemus.fileno()}",
                "-device", f"virtserialport,chardev=std{self.fd},nr={self.fd + 1}"]


class Input(Port):
    def start(self) -> None:
        threading.Thread(target=self._copy, daemon=True).start()

    def _copy(self) -> None:
        with suppress(OSError):
            while select.select([self.fd], [], []) and (data := os.read(self.fd, CHUNK)):
                self.ours.sendall(data)
        with suppress(OSError):
            self.ours.shutdown(socket.SHUT_WR)


class Output(Port):
    def __init__(self, fd: int) -> None:
        super().__init__(fd)
        self.copied = 0
        self.error: OSError | None = None
        self.thread = threading.Thread(target=self._copy, daemon=True)

    def _copy(self) -> None:
        try:
            while data := self.ours.recv(CHUNK):
                while data:
                    select.select([], [self.fd], [])
                    written = os.write(self.fd, data)
                    self.copied += written
                    data = data[written:]
        except OSError as error:
            self.error = error
