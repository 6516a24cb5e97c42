"""The JSON API and the web page: an adapter over the public methods of `Index`."""

from visword.errors import require

for _module in ("fastapi", "uvicorn", "python_multipart", "prometheus_client"):
    require(_module, "server")

from visword.server.app import create_app  # noqa: E402
from visword.server.running import serve  # noqa: E402
from visword.server.settings import ServerSettings  # noqa: E402

__all__ = ["ServerSettings", "create_app", "serve"]
