"""A server on asyncio; see README.md."""

import asyncio
import contextlib
import os
import signal
import sys
import time

from notes import FIXED, note

handlers = set()


async def serve(reader, writer):
    handlers.add(asyncio.current_task())
    with contextlib.closing(writer), contextlib.suppress(asyncio.CancelledError):
        if request := await reader.read(4096):
            await asyncio.sleep(int(request.split()[1][1:]) / 1000)
            writer.write(b"HTTP/1.0 200 OK\r\n\r\nok")


async def drain():
    for handler in handlers if FIXED else ():
        handler.cancel()
    await asyncio.gather(*handlers)


async def peer():
    reader, writer = await asyncio.open_connection(*os.environ["PEER"].split(":"))
    writer.write(b"flush")
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(reader.read(), 0.1 if FIXED else None)


async def child():
    process = await asyncio.create_subprocess_exec("sleep", "100")
    if FIXED:
        process.terminate()
    await process.wait()


async def cpu():
    until = time.monotonic() + (0 if FIXED else 3)
    while time.monotonic() < until:
        pass


async def timer():
    await asyncio.sleep(0 if FIXED else 3)


async def main():
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    server = await asyncio.start_server(serve, port=8080)
    note("ready")
    await stopping.wait()
    note("term")
    server.close()
    await globals()[sys.argv[1]]()
    note("exit")


asyncio.run(main())
