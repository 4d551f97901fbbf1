"""A real MLflow server behind a proxy that can hold a request back, or answer it in the server's place."""

import http.client
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from processes import free_port

from hardmode.runtime.processes import end_trees, is_listening, wait_until
from hardmode.runtime.ui import server_command


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self.server.intercept(f"{self.command} {self.path}"), b"Not now."
        if status is None:
            connection = http.client.HTTPConnection("127.0.0.1", self.server.target, timeout=60)
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            status, content = answer.status, answer.read()
            connection.close()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target, self.url, self.rules = target, f"http://127.0.0.1:{self.server_port}", []
        self._lock = threading.Lock()

    def intercept(self, request):
        with self._lock:
            if rule := next((rule for rule in self.rules if all(word in request for word in rule[0])), None):
                self.rules.remove(rule)
        return rule and rule[1]()

    def refuse(self, *words, status, times):
        self.rules += [(words, lambda: status)] * times

    @contextmanager
    def holding(self, *words, sent_by):
        """Call `sent_by`, and keep its next request with these words from the server until the block ends."""
        arrived, released = threading.Event(), threading.Event()

        def hold():
            arrived.set()
            released.wait(120)

        self.rules.append((words, hold))
        sent_by()
        assert arrived.wait(60)
        try:
            yield
        finally:
            released.set()


@contextmanager
def proxied_server(store):
    """Serve the SQLite file `store`, with its artifacts beside it."""
    command, settings = server_command(f"sqlite:///{store}", "127.0.0.1", port := free_port())
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(command, env=os.environ | settings, cwd=store.parent, **quiet)
    try:
        assert wait_until(lambda: is_listening("127.0.0.1", port), server)
        with Proxy(port) as proxy:
            threading.Thread(target=proxy.serve_forever, daemon=True).start()
            yield proxy
            proxy.shutdown()
    finally:
        end_trees([server.pid])
