"""The official MCP client, used without async."""

from contextlib import contextmanager
from functools import partial
from urllib.parse import urlencode

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client


class McpClient:
    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    @classmethod
    @contextmanager
    def connect(cls, transport):
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(Client(transport)) as client,
        ):
            yield cls(portal, client)

    @classmethod
    def by_http(cls, api, **options):
        http = create_mcp_http_client({"Authorization": f"Bearer {api.token}"})
        http.timeout = 900
        return cls.connect(
            streamable_http_client(f"{api.url}/mcp?{urlencode(options)}", http_client=http)
        )

    @classmethod
    def by_stdio(cls, stack, *options):
        server = StdioServerParameters(
            command=str(stack.program), args=["mcp", *options], env=stack.environment
        )
        return cls.connect(stdio_client(server))

    def tools(self):
        return self.portal.call(self.client.list_tools).model_dump(by_alias=True)["tools"]

    def result(self, tool, **arguments):
        return self.portal.call(partial(self.client.call_tool, tool, arguments)).model_dump(
            by_alias=True
        )

    def begin(self, tool, **arguments):
        """Returns a future. If it is cancelled, the client cancels the call."""
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def text(self, tool, arguments, is_error):
        result = self.result(tool, **arguments)
        assert result["isError"] == is_error, result
        return "\n".join(part["text"] for part in result["content"])

    def call(self, tool, **arguments):
        return self.text(tool, arguments, False)

    def refusal(self, tool, **arguments):
        """Calls a tool that must fail, and returns its message."""
        return self.text(tool, arguments, True)
