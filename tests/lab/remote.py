"""remote.py SOCKET [COMMAND...]: has the node that listens at SOCKET run COMMAND. With no command, it listens.

nsenter cannot do this. Neither node may see the other's processes, and a process can enter only a PID namespace
that is below its own.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading

LONGEST_REQUEST = 1 << 20


def answer(caller: socket.socket) -> None:
    with caller:
        request, streams, _, _ = socket.recv_fds(caller, LONGEST_REQUEST, 3)
        folder, environment, command = json.loads(request)
        child = subprocess.Popen(["/usr/bin/env", "--default-signal", f"--chdir={folder}", "--", *command],
                                 env=environment, stdin=streams[0], stdout=streams[1], stderr=streams[2],
                                 start_new_session=True)
        exited = os.pidfd_open(child.pid)
        caller_left = exited not in select.select([caller, exited], [], [])[0]
        if caller_left:
            os.killpg(child.pid, signal.SIGKILL)
        status = child.wait()
        for descriptor in (exited, *streams):
            os.close(descriptor)
        if not caller_left:
            caller.send(bytes([status if status >= 0 else 128 - status]))


def listen(channel: socket.socket, path: str) -> None:
    channel.bind(path)
    channel.listen()
    while True:
        threading.Thread(target=answer, args=[channel.accept()[0]]).start()


def call(channel: socket.socket, path: str, command: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    channel.connect(path)
    socket.send_fds(channel, [json.dumps([os.getcwd(), dict(os.environ), command]).encode()], [0, 1, 2])
    status = channel.recv(1)
    sys.exit(status[0] if status else "the node gave no exit status")


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as unix:
        if sys.argv[2:]:
            call(unix, sys.argv[1], sys.argv[2:])
        else:
            listen(unix, sys.argv[1])
