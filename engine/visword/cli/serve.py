"""`visword serve`."""

from typing import Annotated

from typer import Option

from visword.cli.opening import open_index
from visword.cli.parameters import IndexPath, Memory, Partial, Scheduler


def serve(
    index: IndexPath,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="The port, or 0 for any free one.")] = 8000,
    write: Annotated[
        bool, Option("--write", help="Let callers put, update and delete images.")
    ] = False,
    token: Annotated[
        str | None,
        Option(
            envvar="VISWORD_TOKEN",
            metavar="TEXT",
            help="A secret that callers must send. Prefer the variable: ps shows arguments.",
        ),
    ] = None,
    max_upload: Annotated[
        int, Option(metavar="MIB", min=1, help="The largest request, in MiB.")
    ] = 256,
    queue: Annotated[
        int, Option(metavar="N", min=1, help="The most requests under way; more get a 503.")
    ] = 256,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="URL", help="Let pages of this site call the API (CORS). Repeatable."),
    ] = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    partial: Partial = False,
) -> None:
    """Serve a JSON API and a web page for searching an index.

    \b
    Examples:
      visword serve photos.db
      curl -F image=@query.jpg http://127.0.0.1:8000/search
      VISWORD_TOKEN=$(cat token.txt) visword serve photos.db --host 0.0.0.0 --write
    """
    from visword import server

    settings = server.ServerSettings(
        write, token, max_upload << 20, queue, origins=allow_origin or ()
    )
    with open_index(
        index, readonly=not write, memory=memory, scheduler=scheduler, partial=partial
    ) as opened:
        server.serve(opened, settings, host=host, port=port)
