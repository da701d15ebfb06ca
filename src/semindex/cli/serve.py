"""`semindex serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option, get_app_dir

from semindex.utils.extras import require_extra

ModelDirectories = Annotated[
    list[Path] | None,
    Option(
        "--model",
        metavar="DIR",
        help="A model from `train` or `notes train`. Repeatable. Default: the starter model.",
    ),
]
Port = Annotated[
    int, Option("--port", metavar="PORT", min=0, max=65535, help="The port. 0 selects a free port.")
]
Host = Annotated[
    str,
    Option(
        "--host",
        metavar="HOST",
        help="The address to listen on. Any but a loopback address requires --token.",
    ),
]
Token = Annotated[
    str | None,
    Option(
        "--token",
        metavar="TOKEN",
        envvar="SEMINDEX_TOKEN",
        help="The access token that every request must send.",
    ),
]
AllowLearn = Annotated[
    bool, Option("--allow-learn", help="Allow clients to update the models through the API.")
]
DataDirectory = Annotated[
    Path | None,
    Option(
        "--data",
        metavar="DIR",
        help="The directory for review decisions and updated models. Default: the user's "
        "application directory.",
    ),
]


def serve_models(
    model_directories: ModelDirectories = None,
    port: Port = 5000,
    host: Host = "127.0.0.1",
    token: Token = None,
    allow_learn: AllowLearn = False,
    data_directory: DataDirectory = None,
) -> None:
    """Serve the review page and an Annif-compatible API."""
    require_extra("server")
    from semindex.server.app import open_listener, run_server
    from semindex.server.state import ServerState

    data_directory = data_directory or Path(get_app_dir("semindex"))
    with open_listener(host, port, token) as listener:
        state = ServerState(model_directories or (), data_directory, allow_learn=allow_learn)
        url_host = f"[{host}]" if ":" in host else host
        url = f"http://{url_host}:{listener.getsockname()[1]}"
        print(
            f"Open {url} (the API is under /v1). Decisions are kept in {data_directory}", flush=True
        )
        run_server(state, listener, token or None)
