"""Which account is at the other end of a loopback connection. Only Linux tells.

This asks the kernel about one socket, as `ss` does: see sock_diag(7). Reading /proc/net/tcp,
as libraries do, takes milliseconds for each request.
"""

import ipaddress
import os
import socket
import struct
import sys
from typing import NamedTuple

type Address = tuple[str, int]

_SOCK_DIAG, _BY_FAMILY, _REQUEST, _LISTENING, _ALL = 4, 20, 1, 10, 2**32 - 1
_HEADER = struct.Struct("=IHHII")
_ANSWER = struct.Struct("=4xH10x xB2x 48x 12xII")  # the kind of message, state, uid and inode


class _Socket(NamedTuple):
    state: int
    uid: int
    inode: int


def is_another_account(client: Address | None, server: Address | None) -> bool:
    """False for this process's account and for root, and where the system cannot tell."""
    if sys.platform != "linux" or not client or not server:
        return False
    try:
        found = _find(client, server)
        # A socket that has been closed has no inode, and would pass for root's.
        if found and found.inode and found.state != _LISTENING:
            return found.uid not in (0, os.geteuid())
        # A kernel that does not know even our listening socket has no such table.
        return _find(server, (server[0], 0)) is not None
    except OSError, ValueError:
        return False


def _find(own: Address, other: Address) -> _Socket | None:
    here, there = (ipaddress.ip_address(host) for host, _ in (own, other))
    family = socket.AF_INET if here.version == 4 else socket.AF_INET6
    question = (
        struct.pack("=BBxxI", family, socket.IPPROTO_TCP, _ALL)
        + struct.pack("!HH16s16s", own[1], other[1], here.packed, there.packed)
        + struct.pack("=III", 0, _ALL, _ALL)
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _SOCK_DIAG) as kernel:
        header = _HEADER.pack(_HEADER.size + len(question), _BY_FAMILY, _REQUEST, 0, 0)
        kernel.send(header + question)
        answer = kernel.recv(8192, socket.MSG_DONTWAIT)
    kind, *found = _ANSWER.unpack_from(answer.ljust(_ANSWER.size))
    return _Socket(*found) if kind == _BY_FAMILY else None
