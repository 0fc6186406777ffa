"""fuse.py FOLDER HOLD: serves a FUSE file system in which every name is a file. A write waits while HOLD exists."""

import contextlib
import ctypes
import errno
import os
import struct
import sys
import time

LOOKUP, FORGET, GETATTR, SETATTR = 1, 2, 3, 4
OPEN, WRITE, RELEASE, INIT, INTERRUPT, BATCH_FORGET = 14, 16, 18, 26, 36, 42
HEADER = struct.Struct("IIQQ16x")
DIRECT_IO = 1


def attributes(node):
    return struct.pack("Q52xII20x", node, 0o40777 if node == 1 else 0o100666, 1)


def serve(folder, hold):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    assert ctypes.CDLL(None).mount(b"slow", folder.encode(), b"fuse.slow", 0, options.encode()) == 0
    while True:
        request = os.read(device, 1 << 20)
        _, operation, unique, node = HEADER.unpack_from(request)
        if operation in (FORGET, BATCH_FORGET, INTERRUPT):
            continue
        replies = {INIT: struct.pack("II12xI40x", 7, 31, 4096), LOOKUP: struct.pack("Q32x", 2) + attributes(2),
                   GETATTR: bytes(16) + attributes(node), SETATTR: bytes(16) + attributes(node),
                   OPEN: struct.pack("QI4x", 0, DIRECT_IO), RELEASE: b"",
                   WRITE: request[HEADER.size + 16:HEADER.size + 20] + bytes(4)}
        while operation == WRITE and os.path.exists(hold):
            time.sleep(0.05)
        reply = replies.get(operation, b"")
        with contextlib.suppress(FileNotFoundError):
            os.write(device, struct.pack("IiQ", 16 + len(reply), 0 if operation in replies else -errno.ENOSYS, unique)
                     + reply)


if __name__ == "__main__":
    serve(*sys.argv[1:])
