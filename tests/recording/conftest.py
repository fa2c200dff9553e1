import pytest
from tornado import httpserver, netutil, web


@pytest.fixture
async def serve():
    """Starts a server with these Tornado routes, and gives its URL."""
    servers = []

    def serve(routes):
        servers.append(httpserver.HTTPServer(web.Application(routes)))
        servers[-1].add_sockets(sockets := netutil.bind_sockets(0, "127.0.0.1"))
        return f"http://127.0.0.1:{sockets[0].getsockname()[1]}"

    yield serve
    for server in servers:
        server.stop()
