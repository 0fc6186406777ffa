import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

Message = dict[str, Any]


async def application(scope: Message, _: object, send: Callable[[Message], Awaitable[None]]) -> None:
    await asyncio.sleep(int(scope["path"][1:]) / 1000)
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]})
    await send({"type": "http.response.body", "body": b"ok"})
