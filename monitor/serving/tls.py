"""The certificate that `/metrics` and the live report are served with."""

from pathlib import Path
from typing import NoReturn

from ...streams.errors import InputError
from ..settings import MonitorSettings
from .http_process import tls_context


def certificate_of(settings: MonitorSettings) -> "Certificate | None":
    if settings.ssl_certfile is None or settings.ssl_keyfile is None:
        return None
    return Certificate(settings.ssl_certfile, settings.ssl_keyfile)


class Certificate:
    """Its files, which could be used when it was made. The server reads them as they change."""

    def __init__(self, certfile: Path, keyfile: Path) -> None:
        self._certfile, self._keyfile = certfile, keyfile
        self.files = [str(certfile), str(keyfile)]
        self.check()

    def check(self) -> None:
        """Raises an `InputError` that says why, if the files cannot be used now."""
        certificate = f"monitor.ssl_certfile {self._certfile}"
        key = f"monitor.ssl_keyfile {self._keyfile}"
        # OpenSSL's errors do not say which of the two files they are about.
        for file, name in ((self._certfile, certificate), (self._keyfile, key)):
            try:
                file.open("rb").close()
            except OSError as error:
                raise InputError(
                    f"cannot read {name}: {error.strerror}. Name a readable PEM file."
                ) from error

        def refuse_passphrase() -> NoReturn:
            raise InputError(f"{key} has a passphrase. Store it without, with `openssl pkey`.")

        try:
            tls_context(str(self._certfile), str(self._keyfile), refuse_passphrase)
        except OSError as error:
            reason = getattr(error, "reason", None)
            detail = f" ({reason.replace('_', ' ').lower()})" if reason else ""
            raise InputError(
                f"cannot use {certificate} with {key}{detail}. Name a PEM certificate and its own "
                "PEM key."
            ) from error
