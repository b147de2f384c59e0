"""Settings, read from RETENTATE_* environment variables."""

import re
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from retentate.core.errors import InputError


class Settings(BaseSettings):
    """Each field is the variable of the same name in capitals; docs/servers.md explains them."""

    model_config = SettingsConfigDict(env_prefix="RETENTATE_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("retentate", appauthor=False))
    server: str = ""
    data_ingest_server: str = ""
    flux_model_server: str = ""
    rsm_designer_server: str = ""
    optimizer_server: str = ""
    distillation_model_server: str = ""
    image_gan_server: str = ""
    image_analytics_server: str = ""
    token: SecretStr = SecretStr("")
    ui_token: SecretStr = SecretStr("")
    ui_hosts: str = ""
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    workers: int = Field(default=1, ge=1, le=64)
    max_queued_jobs: int = Field(default=200, ge=1)
    lease_s: float = Field(default=30, ge=1, le=3600)
    drain_s: float = Field(default=0, ge=0, le=7 * 86_400)
    device: Literal["auto", "cpu", "gpu"] = "auto"
    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    inbox_quiet_s: float = Field(default=10, gt=0, le=86_400)
    inbox_sweep_s: float = Field(default=15, gt=0, le=86_400)
    alert_urls: SecretStr = SecretStr("")
    nats_url: SecretStr = SecretStr("")
    nats_replicas: int = Field(default=3, ge=1, le=5)
    s3_endpoint: str = ""
    s3_access_key: str = ""
    s3_secret_key: SecretStr = SecretStr("")
    s3_credentials: Literal["keys", "environment", "file", "web-identity"] = "keys"
    s3_ca: Path | None = None
    s3_bucket: str = "retentate"
    s3_region: str = "us-east-1"

    def address_of(self, service: str) -> str:
        """Returns where a service is, or nothing if no server is set for it."""
        return str(getattr(self, f"{service.replace('-', '_')}_server", "")) or self.server

    def alert_addresses(self) -> list[str]:
        return list(dict.fromkeys(self.alert_urls.get_secret_value().split()))

    def secrets(self) -> list[str]:
        """What must never be shown."""
        in_urls = re.findall(r"//(?:[^/,@:]*:)?([^,@]+)@", self.nats_url.get_secret_value())
        own = (
            self.token.get_secret_value().strip(),
            self.ui_token.get_secret_value().strip(),
            self.s3_secret_key.get_secret_value(),
        )
        return [secret for secret in (*self.alert_addresses(), *own, *in_urls) if secret]

    def bearer_token(self) -> str:
        token = self.token.get_secret_value().strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("RETENTATE_TOKEN may hold only printable ASCII characters.")
        return token


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"RETENTATE_{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None
