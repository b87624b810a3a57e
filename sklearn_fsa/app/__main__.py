"""The command that starts the app."""

import argparse
import socket
import sys
import threading
import webbrowser
from contextlib import suppress


def main() -> None:
    """Serve the app on the loopback address until Ctrl-C."""
    parser = argparse.ArgumentParser(
        prog="sklearn-fsa-app", description="Select a model in your browser, on this computer."
    )
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    arguments = parser.parse_args()
    try:
        import uvicorn

        from ._server import make_app
    except ModuleNotFoundError as error:
        sys.exit(f'The app needs {error.name}. In a clone, run: pip install ".[app]"')
    try:
        listener = socket.create_server(("127.0.0.1", arguments.port))
    except (OSError, OverflowError) as error:
        sys.exit(f"Port {arguments.port} cannot be used: {error}. Leave --port out for a free one.")
    server = uvicorn.Server(uvicorn.Config(make_app(), log_level="warning"))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f"The app is at {address} (press Ctrl-C to end it)", flush=True)
    if not arguments.no_browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run([listener])


if __name__ == "__main__":
    main()
