"""A WSGI service. The fault: `refresh_prices` holds a lock that every request needs."""

import threading
import time

prices_lock = threading.Lock()


def refresh_prices():
    with prices_lock:
        time.sleep(0.1)


def read_price():
    with prices_lock:
        return b"42"


def application(environ, start_response):
    if environ["PATH_INFO"] == "/refresh":
        refresh_prices()
    body = read_price()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
