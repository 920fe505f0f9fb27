import ctypes
import ctypes.util
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
from support.avatars import Head, write_expressions
from support.packets import free_port, own_socket, send
from support.samples import psnr, random_blobs, write_ply
from support.viewing import PATIENCE_S, eventually
from test_avatars import draw, scene_of

import plait

KEY = bytes(range(32))

ONE_END = """
import sys, numpy, plait
from pathlib import Path
name, own_port, other_port = sys.argv[1:]
scene = plait.Scene.load("room.ply")
scene.set_camera((0.4, 0.3, 2.5), fov_y=50)
other = scene.add("head.zip", options={"listen": own_port, "key": "call.key"})
plait.render(scene, (128, 128), devices="cpu")
call = plait.Call(other_port, key="call.key", avatar="head.zip", drive=f"{name}.json")
while len(list(Path().glob("*.npy"))) < 2:
    call.step()
    if other.call["packets"] > 10 and not Path(f"{name}.npy").exists():
        numpy.save(f"{name}.npy", plait.render(scene, (128, 128), devices="cpu"))
"""


def test_two_processes_see_each_other_in_a_room():
    head, ports = Head(), [str(free_port()), str(free_port())]
    write_ply("room.ply", random_blobs(60))
    Path("call.key").write_text(KEY.hex() + "\n")
    write_expressions("left.json", [[1, 0, 0.2]])
    write_expressions("right.json", [[0, 0.8, 0.5]])
    ends = [
        subprocess.Popen([sys.executable, "-c", ONE_END, *end]) for end in (["left", *ports], ["right", *ports[::-1]])
    ]
    try:
        assert [end.wait(PATIENCE_S) for end in ends] == [0, 0]
    finally:
        for end in ends:
            end.kill()
    for own, other in ("left", "right"), ("right", "left"):
        scene = scene_of("room.ply")
        scene.add(head.path, options={"drive": f"{other}.json"})
        assert psnr(np.load(f"{own}.npy"), draw(scene)) > 45 > 30 > psnr(np.load(f"{other}.npy"), draw(scene))


def seal(session, ticket, sequence, body, key=KEY, kind=0):
    """As the manual describes a packet."""
    header = b"PAV\1" + struct.pack("<BQQI", kind, session, ticket, sequence)
    sealed, size = ctypes.create_string_buffer(len(body) + 16), ctypes.c_ulonglong
    encrypt = ctypes.CDLL(ctypes.util.find_library("sodium")).crypto_aead_xchacha20poly1305_ietf_encrypt
    encrypt(sealed, None, body, size(len(body)), header, size(len(header)), None, header[4:] + bytes(3), key)
    return header + sealed.raw


def code_body(steps, time_us=0, length=None):
    folded = sum((2 * step if step >= 0 else -2 * step - 1) << (5 + 9 * index) for index, step in enumerate(steps))
    return struct.pack("<IQfH", 0, time_us, 0.5, length or len(steps)) + (9 + folded).to_bytes(4, "little")


class Listener:
    def __init__(self, port):
        Path("call.key").write_text(KEY.hex())
        nothing = [np.zeros((0, 3)), np.zeros((0, 4)), np.zeros((0, 3)), np.zeros(0), np.zeros((0, 3))]
        self.codes = codes = []
        decoder = plait.Decoder(
            lambda given: codes.append(given.code) or nothing, code_length=3, bounds=[[-1] * 3, [1] * 3]
        )
        self.scene = scene_of(decoder, options={"listen": port, "key": "call.key"})
        assert self.code() == [0, 0, 0]

    def code(self):
        draw(self.scene, size=(8, 8))
        return self.codes[-1].tolist()

    def counts(self, **wanted):
        zeros = dict.fromkeys(["packets", "forged", "replayed", "malformed", "foreign"], 0)
        eventually(lambda: (zeros | wanted).items() <= self.scene.elements[0].call.items())


def test_forged_replayed_and_malformed_packets_are_dropped_and_counted():
    port = free_port()
    listener = Listener(port)
    with own_socket() as own:
        own.sendto(seal(7, 0, 0, code_body([9, 9, 9])), ("127.0.0.1", port))
        answer = own.recv(100)
    (ticket,) = struct.unpack_from("<Q", answer, 13)
    assert answer == seal(7, ticket, 0, b"", kind=1)
    first, second = seal(7, ticket, 1, code_body([1, 1, 1], 1)), seal(7, ticket, 2, code_body([3, -200, 0], 2))
    send(port, second, first)
    listener.counts(packets=2)
    assert listener.code() == [1.5, -100, 0]

    fresh = seal(7, ticket, 3, code_body([5, 5, 5], 3))
    forged = [fresh[:place] + bytes([fresh[place] ^ 1]) + fresh[place + 1 :] for place in range(4, len(fresh))]
    forged += [fresh[:-1], seal(7, ticket, 3, code_body([5, 5, 5], 3), key=bytes(32))]
    malformed = [b"", fresh[:40], b"PAV\2" + fresh[4:], fresh + bytes(3000), answer]
    malformed += [seal(7, ticket, 3, body) for body in (b"", code_body([5] * 3, length=600), code_body([5] * 3) + b"!")]
    replayed = [first, second, seal(8, ticket, 3, code_body([5, 5, 5], 3))]
    send(port, *forged, *malformed, *replayed)
    listener.counts(packets=2, forged=len(forged), malformed=len(malformed), replayed=len(replayed))
    assert listener.code() == [1.5, -100, 0]
    send(port, fresh)
    eventually(lambda: listener.code() == [2.5, 2.5, 2.5])

    listener = None
    restarted = Listener(port)
    send(port, first, second, fresh)
    restarted.counts(replayed=3)
    assert restarted.code() == [0, 0, 0]


def test_either_end_may_restart():
    port = free_port()
    listener, call = Listener(port), plait.Call(port, key="call.key")
    eventually(lambda: call.send([1, 2, 3]) or listener.code() == [1, 2, 3])
    call = plait.Call(port, key="call.key")
    eventually(lambda: call.send([4, 5]) or listener.code() == [4, 5, 0])
    listener = None
    listener = Listener(port)
    eventually(lambda: call.send([6]) or listener.code() == [6, 0, 0])
    call.send([7, 7, 7, 7])
    eventually(lambda: listener.scene.elements[0].call["foreign"] == 1)
    assert listener.code() == [6, 0, 0]
