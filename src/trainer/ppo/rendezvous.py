"""Where several learners meet. torch's own meeting point listens on every interface, with no credential."""

import os
import socket
from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

from torch._C._distributed_c10d import Store, TCPStore
from torch.distributed.rendezvous import _rendezvous_handlers


def keep_rendezvous_private() -> None:
    """Make this process's `env://` rendezvous listen on the node's Ray address only: loopback, when embedded."""
    _rendezvous_handlers["env"] = _meet


def _meet(url: str, timeout: timedelta, **_: object) -> Iterator[tuple[Store, int, int]]:
    query = dict(parse_qsl(urlsplit(url).query))
    rank, world_size = int(query["rank"]), int(query["world_size"])
    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family).detach() if rank == 0 else None
    yield TCPStore(host, port, world_size, rank == 0, timeout, master_listen_fd=listener), rank, world_size
