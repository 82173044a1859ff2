"""Certificates and webcams, at the recorder."""

import os
import shutil
import ssl
import subprocess
import threading
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest

from backglance import Backglance, InputError
from backglance.video.live.address import Address, address_of
from backglance.video.live.connection import connect
from backglance.video.live.sources import Camera
from support.cameras import MEDIAMTX, RtspCamera, eventually, http_server, stream
from support.fakes import colours_in, fake_models, scene
from support.videos import write_video

pytestmark = pytest.mark.slow


@pytest.fixture
def certify(tmp_path):
    """Makes a file with a key and its certificate, self-signed unless an issuer is given."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")

    def make(name, issuer=None, address=None):
        path = tmp_path / f"{name}.pem"
        command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout -"
        words = [*command.split(), "-subj", f"/CN={name}"]
        words += ["-CA", issuer] if issuer else []
        words += ["-addext", f"subjectAltName=IP:{address}"] if address else []
        path.write_bytes(subprocess.run(words, capture_output=True, check=True).stdout)
        return path

    return make


def showing(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


def watch(url, **settings):
    video = Backglance(models=fake_models(), hearing=False, **settings).open(url)
    video.watch(until=1, quick=True)
    return video


def red(time):
    return scene("red")


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_nothing_is_sent_to_a_camera_that_is_not_trusted(certify, scheme):
    own, requests = certify("camera", address="127.0.0.1"), []
    with http_server(requests.append, lambda: showing(own)) as url:
        url = url.replace("https://", f"{scheme}://admin:hunter2@")
        for trusted in (None, certify("another", address="127.0.0.1")):
            with pytest.raises(InputError, match=r"self.signed.*BACKGLANCE_CA_FILE") as refused:
                watch(url, ca_file=trusted)
            assert "hunter2" not in str(refused.value)
        with pytest.raises(InputError, match="not a file of PEM"):
            watch(url, ca_file="missing.pem")
    assert requests == []


def test_an_authority_vouches_for_a_name_and_a_pinned_certificate_needs_none(certify):
    authority = certify("authority")
    named, unnamed = certify("a", authority, "127.0.0.1"), certify("b", authority)

    def opens(shown, trusted):
        sending = http_server(lambda r: stream(r, red, lambda t: t < 4), lambda: showing(shown))
        with sending as url:
            return colours_in(watch(url, ca_file=trusted).frame(0.5)) == ["red"]

    assert opens(named, authority) and opens(unnamed, unnamed)
    with pytest.raises(InputError, match="mismatch"):
        opens(unnamed, authority)


@pytest.mark.parametrize("login", ["admin:hunter2@", ""])
def test_every_request_of_a_playlist_is_verified(tmp_path, certify, capfd, caplog, login):
    caplog.set_level("INFO")
    own, impostor = showing(trusted := certify("camera")), showing(certify("impostor"))
    with av.open(tmp_path / "a.m3u8", "w", container_options={"hls_time": "1"}) as out:
        video = out.add_stream("libx264", 5, {"g": "5"}, width=160, height=96)
        for index in range(15):
            (frame := av.VideoFrame.from_ndarray(red(0))).pts = index
            out.mux(video.encode(frame))
        out.mux(video.encode())
    served, honest = [], [1000]

    def files(request):
        served.append(request.path)
        if request.path == "/moved/a.m3u8":
            request.send_response(302)
            request.send_header("Location", "/a.m3u8")
            request.send_header("Set-Cookie", "seat=7; Path=/")
            return request.end_headers()
        known = "Authorization" in request.headers or not login
        known &= request.path == "/a.m3u8" or request.headers["Cookie"] == "seat=7"
        request.send_response(200 if known else 401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        request.end_headers()
        return request.wfile.write((tmp_path / request.path[1:]).read_bytes() * known)

    def pictures(url):
        served.clear()
        with suppress(av.FFmpegError), connect(address_of(url), trusted) as container:
            return sum(packet.size > 0 for packet in container.demux())

    with http_server(files, lambda: own if len(served) < honest[0] else impostor) as url:
        url = url.replace("//", f"//{login}") + "/moved/a.m3u8"
        assert pictures(url) == 15
        for honest[0] in range(1, len(served)):  # An impostor steps in after each request in turn.
            pictures(url)
            assert len(served) == honest[0]
    assert "hunter2" not in capfd.readouterr().err + caplog.text


@pytest.mark.skipif(not (MEDIAMTX and shutil.which("ffmpeg")), reason="needs mediamtx and ffmpeg")
def test_a_real_camera_with_its_own_certificate_plays(tmp_path, certify):
    film = write_video(tmp_path / "a.mp4", red, 20, options={"g": "5"})
    own = certify("camera")
    with RtspCamera(tmp_path, film, hls=True, certificate=own) as camera:
        for url in (camera.secure_url, camera.hls_url):
            with pytest.raises(InputError, match="certificate is not trusted"):
                watch(url)
            assert colours_in(watch(url, ca_file=own).frame(0.5)) == ["red"]


@pytest.mark.parametrize(
    ("codec", "pixels"), [("rawvideo", "yuyv422"), ("rawvideo", "bgr24"), ("mjpeg", "yuvj422p")]
)
def test_a_devices_frames_are_encoded_on_their_own_clock(tmp_path, codec, pixels):
    """A pipe stands in for the device, with microseconds that count from the machine's start."""
    os.mkfifo(pipe := tmp_path / "device")
    camera, stop = Camera(Address("webcam:0", str(pipe), "nut"), tmp_path, 10**8), threading.Event()
    recording = threading.Thread(target=camera.record, args=[stop], daemon=True)
    recording.start()
    # Opened by Python: PyAV would hold the interpreter's lock while it waits for the reader.
    with (
        pipe.open("wb", buffering=0) as device,
        av.open(device, "w", "nut", container_options={"flush_packets": "1"}) as out,
    ):
        video = out.add_stream(codec, 30, width=322, height=241, pix_fmt=pixels)
        video.time_base = video.codec_context.time_base = Fraction(1, 10**6)
        for index in range(60):
            frame = av.VideoFrame.from_ndarray(np.full((241, 322, 3), [255, 0, 0], np.uint8))
            frame.pts, frame.time_base = (
                5000 * 10**6 + index * 33_333,
                video.codec_context.time_base,
            )
            out.mux(video.encode(frame))
        eventually(lambda: camera.refresh() or camera.duration > 1)
        stop.set()
    recording.join()
    (frame,) = camera.frames_at([0.5])
    assert frame.time == pytest.approx(0.5, abs=0.04) and frame.image.shape == (240, 322, 3)
    assert frame.image.mean(axis=(0, 1)) == pytest.approx([255, 0, 0], abs=12)


@pytest.mark.skipif("video4linux2,v4l2" not in av.formats_available, reason="needs Linux")
def test_a_missing_webcam_is_named():
    with pytest.raises(InputError, match=r"webcam:97 .* no camera at /dev/video97"):
        watch("webcam:97")
