"""How to reach an MQTT broker, for the device and for the crew's commands."""

import ipaddress
import logging
import ssl
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from pydantic import Field, StrictBool, model_validator

from edge_app.config.loading import Place
from firmware.manifest import Record
from hw.errors import InputError
from hw.text import read_text

log = logging.getLogger(__name__)


class _Client(Client):
    """paho gives up on a packet that it cannot parse, and then goes on saying that it is connected."""

    _has_failed = False

    def loop_forever(self, timeout: float = 1.0, retry_first_connection: bool = False) -> MQTTErrorCode:
        try:
            return super().loop_forever(timeout, retry_first_connection)
        except Exception as error:
            log.debug("The broker's answer cannot be read: %r", error)
            self._has_failed = True
            return MQTTErrorCode.MQTT_ERR_PROTOCOL

    def is_connected(self) -> bool:
        return super().is_connected() and self.socket() is not None and not self._has_failed


class Broker(Record):
    """A broker's address, and how to log in to it."""

    url: str = Field(description="mqtts://HOST[:PORT], or mqtt://HOST[:PORT] without encryption.")
    allow_plaintext: StrictBool = Field(default=False, description="Allow mqtt:// beyond loopback.")
    ca_file: Place | None = Field(
        default=None, description="The authority of the broker's certificate, as PEM. By default, the system's."
    )
    cert_file: Place | None = Field(default=None, description="A client certificate, as PEM.")
    key_file: Place | None = Field(default=None, description="That certificate's key, without a password.")
    username: str | None = Field(default=None, description="For a login.")
    password_file: Place | None = Field(default=None, description="Holds that login's password.")

    @model_validator(mode="after")
    def _is_safe(self) -> "Broker":
        parts = urlsplit(self.url)
        if parts.username is not None:
            raise ValueError("the url holds a login; use username and password_file")
        if parts.scheme not in ("mqtt", "mqtts") or not parts.hostname or parts.port == 0 or parts.path.strip("/"):
            raise ValueError("the url must be mqtts://HOST[:PORT] or mqtt://HOST[:PORT]")
        if not (self.uses_tls or self.allow_plaintext or _is_loopback(parts.hostname)):
            raise ValueError("mqtt:// is not encrypted; use mqtts://, or set allow_plaintext = true")
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError(f"{'ca_file' if self.ca_file else 'cert_file'} has no use without mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        return self

    @property
    def uses_tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or (8883 if self.uses_tls else 1883)

    def client(
        self, client_id: str = "", protocol: MQTTProtocolVersion = MQTTProtocolVersion.MQTTv5, reconnects: bool = True
    ) -> Client:
        """Not yet connected."""
        client = _Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=reconnects)
        client.suppress_exceptions = True  # one in a callback would end the client's thread
        client.reconnect_delay_set(1, 10)
        if self.uses_tls:
            client.tls_set_context(self._tls())
        if self.username:
            password = read_text(self.password_file).strip("\r\n") if self.password_file else None
            client.username_pw_set(self.username, password)
        return client

    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InputError(f"{self.ca_file}: not a readable PEM certificate ({error.strerror})") from error
        if self.cert_file:
            try:
                context.load_cert_chain(self.cert_file, self.key_file, password="")  # or OpenSSL would ask for one
            except OSError as error:
                raise InputError(
                    f"{self.cert_file}: needs to be PEM, with its own key_file that has no password"
                ) from error
        return context


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
