"""Load for programs.web. It comes from this process, so no tool traces it or is charged for it."""

import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

CLIENTS = 4


@contextlib.contextmanager
def applied(directory, requests):
    """Sends the requests to the server that starts in `directory` during the block."""
    ended = threading.Event()

    def client(first):
        while not (file := next(directory.glob("port-*"), None)):
            if ended.wait(0.002):
                return 0
        address = ("127.0.0.1", int(file.name.partition("-")[2]))
        answered = 0
        for number in range(first, requests, CLIENTS):
            with socket.create_connection(address) as connection:
                connection.sendall(b"GET /items/item%d HTTP/1.0\r\n\r\n" % number)
                with connection.makefile("rb") as reply:
                    answered += reply.read().startswith(b"HTTP/1.0 200")
        return answered

    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = pool.map(client, range(CLIENTS))
        try:
            yield
        finally:
            ended.set()
        assert sum(answers) == requests, "the web application failed some requests"
