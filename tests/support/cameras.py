"""Real cameras on loopback: mediamtx for RTSP and HLS, and a plain HTTP stream."""

import base64
import hashlib
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av

from support.cli import free_port

MEDIAMTX = shutil.which("mediamtx") or shutil.which(
    "mediamtx", path=Path(sys.prefix, "mediamtx", "bin")
)
PATIENCE = 120  # Seconds. Only a test that fails waits that long, so a busy machine gets plenty.
PASSWORD = "p@ssw/rd#?&x 1%+"  # No colon, which mediamtx refuses over RTSP.


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.1)
    return value


@contextmanager
def watching(video, **options):
    """Watch in the background. The future has the report once the block is left."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(video.watch, stop=stop, **options)
        try:
            yield run
        finally:
            stop.set()
            run.result()


class RtspCamera:
    """mediamtx behind a password, fed by ffmpeg with a file in a loop."""

    def __init__(self, folder, film, hls=False, certificate=None):
        self.port, self.hls_port, self._film = free_port(), free_port(), film
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self.port}/door"
        self.bare_url = f"rtsp://127.0.0.1:{self.port}/door"
        self.hls_url = f"http://admin:{PASSWORD}@127.0.0.1:{self.hls_port}/door/index.m3u8"
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        config = dict.fromkeys(["rtmp", "webrtc", "srt", "api", "metrics", "playback"], False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "hls": hls,
            "hlsAddress": f"127.0.0.1:{self.hls_port}",
            "hlsVariant": "mpegts",
            "hlsAlwaysRemux": True,
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "admin", "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"door": {}},
        }
        if certificate:  # A file with its key as well.
            port = free_port()
            self.secure_url = f"rtsps://admin:{PASSWORD}@127.0.0.1:{port}/door"
            self.hls_url = self.hls_url.replace("http", "https", 1)
            config |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{port}"}
            config |= {"hlsEncryption": True}
            files = ["rtspServerKey", "rtspServerCert", "hlsServerKey", "hlsServerCert"]
            config |= dict.fromkeys(files, str(certificate))
        self.log, self._config = folder / "mediamtx.log", folder / "mediamtx.yml"
        self._config.write_text(json.dumps(config))
        self._processes = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        try:
            with self.log.open("w") as log:
                server = subprocess.Popen([MEDIAMTX, self._config], stdout=log, cwd=self.log.parent)
            self._processes.append(server)
            eventually(self._is_listening)
            feed = ["ffmpeg", "-nostdin", "-v", "quiet", "-re", "-stream_loop", "-1", "-i"]
            output = ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", self.bare_url]
            self._processes.append(subprocess.Popen([*feed, self._film, *output]))
            eventually(lambda: "is publishing" in self.log.read_text())
        except BaseException:
            self.kill()
            raise

    def kill(self):
        while self._processes:
            process = self._processes.pop(0)
            process.kill()
            process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def http_server(handle, tls=None):
    """Yields the address of a server that gives every request to `handle`.

    `tls` gives the SSL context for each new connection.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError, av.FFmpegError):
                handle(self)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        def get_request(self):
            plain, peer = super().get_request()
            return tls().wrap_socket(plain, server_side=True) if tls else plain, peer

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def stream(request, draw, may_send, fps=5, jpeg=False):
    """Answer with endless video of `draw(time)`. `may_send(time)` paces it, or ends it."""
    request.send_response(200)
    request.end_headers()
    kind, codec = ("mpjpeg", "mjpeg") if jpeg else ("mpegts", "libx264")
    options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(2 * fps)}
    with av.open(request.wfile, "w", kind, container_options={"flush_packets": "1"}) as out:
        video = out.add_stream(codec, fps, {} if jpeg else options)
        video.codec_context.height, video.codec_context.width = draw(0.0).shape[:2]
        video.codec_context.pix_fmt = "yuvj420p" if jpeg else "yuv420p"
        index = 0
        while may_send(index / fps):
            frame = av.VideoFrame.from_ndarray(draw(index / fps))
            frame.pts, index = index, index + 1
            out.mux(video.encode(frame))


def at_speed(speed):
    """A `may_send` for one connection."""
    began = time.monotonic()
    return lambda moment: not time.sleep(max(began + moment / speed - time.monotonic(), 0))
