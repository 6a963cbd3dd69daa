"""A link to the test cluster that delays each byte, and whose connections can go silent. It does not end TLS."""

import asyncio
import contextlib
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from harness.web import LOOPBACK

type Parcels = asyncio.Queue[tuple[float, bytes]]


class FarLink:
    """Whoever uses `kubeconfig` is `round_trip` seconds from the cluster."""

    def __init__(self, upstream: Path, kubeconfig: Path, round_trip: float = 0) -> None:
        self.connections = 0
        # Once so many more bytes have gone to the cluster, the open connections pass nothing more and stay open.
        self.silent_after: int | None = None
        self._last_silent = 0
        self._round_trip = round_trip
        config = yaml.safe_load(upstream.read_text())
        entry = config["clusters"][0]["cluster"]
        self._upstream = urlsplit(entry["server"])
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, LOOPBACK, 0))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        entry["server"] = f"https://{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"
        entry.setdefault("tls-server-name", self._upstream.hostname)
        kubeconfig.write_text(yaml.safe_dump(config))
        self.kubeconfig = kubeconfig

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._server.close)

    async def _serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self.connections += 1
        serial = self.connections
        # This stands for the handshake of TCP.
        await asyncio.sleep(self._round_trip)
        from_server, to_server = await asyncio.open_connection(self._upstream.hostname, self._upstream.port)
        up: Parcels = asyncio.Queue()
        down: Parcels = asyncio.Queue()
        await asyncio.gather(
            self._collect(from_client, up, is_counted=True),
            self._collect(from_server, down, is_counted=False),
            self._deliver(serial, up, to_server),
            self._deliver(serial, down, to_client),
        )

    async def _collect(self, source: asyncio.StreamReader, parcels: Parcels, *, is_counted: bool) -> None:
        with contextlib.suppress(OSError):
            while data := await source.read(1 << 18):
                if is_counted and self.silent_after is not None:
                    self.silent_after -= len(data)
                    if self.silent_after <= 0:
                        self.silent_after, self._last_silent = None, self.connections
                parcels.put_nowait((time.monotonic() + self._round_trip / 2, data))
        parcels.put_nowait((0, b""))

    async def _deliver(self, serial: int, parcels: Parcels, sink: asyncio.StreamWriter) -> None:
        while (parcel := await parcels.get())[1]:
            await asyncio.sleep(parcel[0] - time.monotonic())
            if serial > self._last_silent:
                sink.write(parcel[1])
        sink.close()
