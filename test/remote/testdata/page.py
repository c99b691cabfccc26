"""Usage: page.py PORT

Acts as a notebook's page: polls the server, and runs each line of input as a cell.
"""

import asyncio
import json
import sys
import uuid

from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect

API = f"://127.0.0.1:{sys.argv[1]}/api"
# A browser's cookies make each poll over a kilobyte long.
HEADERS = f"Host: 127.0.0.1\r\nCookie: padding={'x' * 1000}\r\n\r\n"


async def poll() -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
    while True:
        for route in "sessions", "kernels", "kernelspecs":
            writer.write(f"GET /api/{route}?token=secret HTTP/1.1\r\n{HEADERS}".encode())
            await reader.read(1 << 20)
            await asyncio.sleep(0.5)


def execute_request(code: str) -> str:
    header = {"msg_id": uuid.uuid4().hex, "session": uuid.uuid4().hex, "username": "username",
              "date": "2026-01-01T00:00:00.000Z", "msg_type": "execute_request", "version": "5.2"}
    content = {"code": code, "silent": False, "store_history": True, "user_expressions": {},
               "allow_stdin": True, "stop_on_error": True}
    message = {"header": header, "metadata": {}, "content": content, "buffers": [], "parent_header": {},
               "channel": "shell"}
    return json.dumps(message, separators=(",", ":"))


async def main() -> None:
    started = await AsyncHTTPClient().fetch(f"http{API}/kernels?token=secret", method="POST", body="{}", request_timeout=90)
    kernel = json.loads(started.body)["id"]
    socket = await websocket_connect(f"ws{API}/kernels/{kernel}/channels?token=secret", on_message_callback=lambda _: None)
    polling = asyncio.create_task(poll())
    print("open", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        await socket.write_message(execute_request(line.replace("\\n", "\n")))
    polling.cancel()


asyncio.run(main())
