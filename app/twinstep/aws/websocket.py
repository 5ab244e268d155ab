"""The sockets that API Gateway holds."""

from twinstep.aws.clients import Clients


class ApiGateway:
    def __init__(self, clients: Clients, url: str) -> None:
        self._management = clients.service("apigatewaymanagementapi", url)

    async def post(self, connection: str, text: str) -> None:
        request = {"ConnectionId": connection, "Data": text.encode()}
        await self._management.call("post_to_connection", request)

    async def close(self, connection: str) -> None:
        await self._management.call("delete_connection", {"ConnectionId": connection})
