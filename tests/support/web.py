"""The real web server on a free port of loopback, and a client that has its token."""

import threading
import time
from contextlib import contextmanager

import httpx

from backglance.ui.web.server import WebServer
from support.cameras import PATIENCE


class Site(httpx.Client):
    def __init__(self, server):
        bearer = {"Authorization": f"Bearer {server.token}"}
        super().__init__(base_url=server.address, headers=bearer, timeout=PATIENCE, trust_env=False)
        self.server = server

    def add(self, location, state="ready"):
        """The source's path in the API, once it is in that state."""
        added = self.post("/api/sources", json={"location": str(location)})
        assert added.status_code == 202, added.text
        path = f"/api/sources/{added.json()['id']}"
        self.until(path, lambda listing: listing["state"] == state)
        return path

    def until(self, path, holds):
        deadline = time.monotonic() + PATIENCE
        while not holds(found := self.get(path).json()):
            assert time.monotonic() < deadline, found
            time.sleep(0.05)
        return found


@contextmanager
def serving(library):
    server = WebServer(library, port=0)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with Site(server) as site:
            yield site
    finally:
        server.stop()
        thread.join()
