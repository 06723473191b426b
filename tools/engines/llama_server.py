"""Starts llama-server on a free loopback port, runs a command against it, and stops it.

    python tools/engines/llama_server.py MODEL.gguf -- isolab run SPEC --set endpoint={url}

The command finds the address in place of {url}, and in ENGINE_URL. The exit code is the command's.
"""

import argparse
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import IO

HOST = "127.0.0.1"
STARTING_SECONDS = 300
# Flash attention rounds queries to f16, whatever the cache holds.
EXACT_FLAGS = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def is_ready(port: int) -> bool:
    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False


def wait_until_ready(server: subprocess.Popen[bytes], port: int, log: IO[bytes]) -> None:
    deadline = time.monotonic() + STARTING_SECONDS
    while not is_ready(port):
        if server.poll() is not None or time.monotonic() > deadline:
            log.seek(0)
            sys.exit(f"llama-server did not start:\n{log.read().decode(errors='replace')}")
        time.sleep(0.1)


def widen(model: Path, folder: Path) -> Path:
    """A copy of the model with every tensor in f32."""
    copy = folder / model.name
    subprocess.run(["llama-quantize", model, copy, "F32"], check=True, capture_output=True)
    return copy


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a .gguf file")
    parser.add_argument("--f32", action="store_true", help="hold the weights and the cache in f32")
    parser.add_argument("--flags", default="", help="further flags for llama-server, as in --flags='--parallel 8'")
    parser.add_argument("command", nargs="+", help="what to run, after --")
    arguments = parser.parse_args()

    port = free_port()
    url = f"http://{HOST}:{port}"
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        model = widen(arguments.model, Path(folder)) if arguments.f32 else arguments.model
        flags = ["--model", str(model), "--alias", model.stem, "--host", HOST, "--port", str(port)]
        flags += EXACT_FLAGS if arguments.f32 else []
        flags += shlex.split(arguments.flags)
        with subprocess.Popen(["llama-server", *flags], stdout=log, stderr=log) as server:
            try:
                wait_until_ready(server, port, log)
                command = [word.replace("{url}", url) for word in arguments.command]
                return subprocess.run(command, env=os.environ | {"ENGINE_URL": url}, check=False).returncode
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(main())
