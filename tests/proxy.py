"""A loopback proxy whose connections can be cut."""

import socket
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import urlsplit


class Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Relay)
        self.port, self.url = urlsplit(target).port, f"http://127.0.0.1:{self.server_address[1]}"
        self.down, self.pairs, self.left_open = False, [], set()
        Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def cut(self, *, unnoticed=False):
        """An `unnoticed` cut reaches only the browser, as when a laptop changes networks."""
        self.down = True
        for near, far in list(self.pairs):
            if unnoticed:
                self.left_open.add(far)
            with suppress(OSError):
                near.shutdown(socket.SHUT_RDWR)
        yield
        self.down = False


class Relay(BaseRequestHandler):
    def handle(self):
        if self.server.down:
            return
        with socket.create_connection(("127.0.0.1", self.server.port)) as far:
            self.server.pairs.append((self.request, far))
            Thread(target=self.copy, args=(self.request, far), daemon=True).start()
            self.copy(far, self.request)

    def copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                with suppress(OSError):
                    sink.sendall(data)
        if sink not in self.server.left_open:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
