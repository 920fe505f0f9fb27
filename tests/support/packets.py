"""What trackers send, and ports of the tests' own."""

import contextlib
import random
import socket
import struct

# Below those that the kernel gives out, so that no socket is given one between its choice and its use.
_ports = iter(random.sample(range(20000, 32768), 1000))


def own_socket(host="127.0.0.1"):
    own = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    own.bind((host, 0))
    own.settimeout(30)
    return own


def free_port(kind=socket.SOCK_DGRAM):
    """Another each time."""
    while True:
        with contextlib.suppress(OSError), socket.socket(type=kind) as probe:
            probe.bind(("127.0.0.1", next(_ports)))
            return probe.getsockname()[1]


def send(port, *datagrams, source="127.0.0.1"):
    with own_socket(source) as own:
        for datagram in datagrams:
            own.sendto(datagram, ("127.0.0.1", port))


def vmc(path, name=None, *numbers, prefix=""):
    texts = [f"{prefix}/VMC/Ext/{path}", "," + "s" * bool(name) + "f" * len(numbers), *filter(None, [name])]
    padded = b"".join(text.encode() + bytes(4 - len(text) % 4) for text in texts)
    return padded + struct.pack(f">{len(numbers)}f", *numbers)


def bundle(*messages):
    return b"#bundle\0" + bytes(8) + b"".join(struct.pack(">i", len(message)) + message for message in messages)


def live_link_face(values, subject="iPhone"):
    """From values by their index: 0 is eyeBlinkLeft, 17 jawOpen, 24 mouthSmileRight and 54 the head's roll."""
    names = b"".join(struct.pack(">i", len(name)) + name for name in (b"0" * 36, subject.encode()))
    return b"\6" + names + struct.pack(">ifiiB61f", 1, 0, 60, 1, 61, *[values.get(index, 0) for index in range(61)])
