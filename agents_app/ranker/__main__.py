"""The ranker's process, as `client` starts it."""

import fcntl
import os
import pickle
import signal
import socketserver
import sys
import threading
from pathlib import Path

import django


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024


def end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def serve(address: str) -> None:
    django.setup()
    from agents_app.ranker.shelves import Shelves

    shelves = Shelves()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            self.wfile.write(pickle.dumps(shelves.answer(pickle.load(self.rfile))))

    Path(address).unlink(missing_ok=True)
    Server(address, Handler).serve_forever()


def main(address: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent may still have requests to finish.
    sys.setswitchinterval(0.001)  # So that one agent's new index barely delays another's question.
    threading.Thread(target=end_with_parent, daemon=True).start()
    with open(f"{address}.lock", "w") as lock:
        # A second ranker waits here, small and idle, and takes over if the first one ends.
        fcntl.flock(lock, fcntl.LOCK_EX)
        serve(address)


if __name__ == "__main__":
    main(sys.argv[1])
