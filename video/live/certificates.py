"""Which TLS certificates a stream may show. FFmpeg enforces it; Python finds names and reasons."""

import socket
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import certifi

from backglance.errors import InputError
from backglance.video.live.address import Address

_PORTS = {"https": 443, "rtsps": 322}


def tls_options(address: Address, trusted: Path | None, timeout: float) -> dict[str, str]:
    """For any network address, since a plain one can redirect to one with TLS."""
    options = {"tls_verify": "1", "ca_file": _authorities(trusted)}
    if trusted:
        with suppress(OSError):
            if name := _pinned_name(address, trusted, timeout):
                options["verifyhost"] = name
    return options


def distrust(address: Address, trusted: Path | None, timeout: float) -> str | None:
    """What is wrong with the certificate, if anything. FFmpeg only says "Input/output error"."""
    try:
        if not (trusted and _pinned_name(address, trusted, timeout)):
            _handshake(address, trusted, timeout, check_name=True)
    except ssl.SSLCertVerificationError as error:
        return (
            f"its TLS certificate is not trusted ({error.verify_message.removesuffix('.')}). "
            "To trust a camera's own, save it as a PEM file and set BACKGLANCE_CA_FILE to that"
        )
    except OSError:
        pass
    return None


def verifying(address: Address, trusted: Path | None, timeout: float) -> ssl.SSLContext:
    """The same rules as `tls_options`, for a request that Python makes."""
    return _context(trusted, check_name="verifyhost" not in tls_options(address, trusted, timeout))


def _context(trusted: Path | None, check_name: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = check_name
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(_authorities(trusted))
    except OSError:
        raise InputError(f"{_authorities(trusted)} is not a file of PEM certificates.") from None
    return context


def _authorities(trusted: Path | None) -> str:
    # PyAV's own default is the path of the system that built it.
    return str(trusted or ssl.get_default_verify_paths().cafile or certifi.where())


def _pinned_name(address: Address, trusted: Path, timeout: float) -> str | None:
    """The name in the camera's certificate, if the file holds that very certificate.

    Cameras seldom name the address they are reached at, and a pinned one needs no name.
    """
    whole, fields = _handshake(address, trusted, timeout, check_name=False)
    pem = ssl.DER_cert_to_PEM_cert(whole).encode()
    if b"".join(pem.split()) not in b"".join(trusted.read_bytes().split()):
        return None
    names = [*fields.get("subjectAltName", ()), *(n for part in fields["subject"] for n in part)]
    return next((name for kind, name in names if kind in ("DNS", "IP Address", "commonName")), None)


def _handshake(
    address: Address, trusted: Path | None, timeout: float, check_name: bool
) -> tuple[bytes, dict[str, Any]]:
    """The verified certificate, whole and as fields. Nothing else is sent."""
    context, url = _context(trusted, check_name), urlsplit(address.target)
    if url.scheme not in _PORTS:
        raise ConnectionError("The address has no TLS.")
    with (
        socket.create_connection((url.hostname, url.port or _PORTS[url.scheme]), timeout) as plain,
        context.wrap_socket(plain, server_hostname=url.hostname) as secure,
    ):
        return secure.getpeercert(binary_form=True) or b"", dict(secure.getpeercert() or {})
