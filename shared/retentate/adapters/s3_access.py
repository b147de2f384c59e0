"""Whom the object store takes us for, and whose certificates we trust."""

import os
import ssl
from pathlib import Path

import certifi
import urllib3
from minio.credentials import providers

from retentate.core.errors import InputError
from retentate.core.settings import Settings


def trust(settings: Settings) -> ssl.SSLContext:
    """A private authority, or SSL_CERT_FILE, adds to the public ones and never replaces them."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    try:
        if settings.s3_ca:
            context.load_verify_locations(settings.s3_ca)
    except OSError as error:
        raise InputError(
            f"Cannot read RETENTATE_S3_CA ({settings.s3_ca}): {error.strerror}."
        ) from None
    return context


def credentials(settings: Settings, context: ssl.SSLContext | None) -> providers.Provider | None:
    """Only the source that the settings name is ever asked."""
    match settings.s3_credentials:
        case "environment":
            _required("AWS_ACCESS_KEY_ID"), _required("AWS_SECRET_ACCESS_KEY")
            return providers.EnvAWSProvider()
        case "file":
            return providers.AWSConfigProvider()
        case "web-identity":
            return _web_identity(settings.s3_region, context or trust(settings))
    secret = settings.s3_secret_key.get_secret_value()
    return (
        providers.StaticProvider(settings.s3_access_key, secret) if settings.s3_access_key else None
    )


def _web_identity(region: str, context: ssl.SSLContext) -> providers.Provider:
    file = Path(_required("AWS_WEB_IDENTITY_TOKEN_FILE"))

    def token() -> dict[str, str]:
        try:  # read each time, since Kubernetes replaces it
            return {"access_token": file.read_text("utf-8").strip()}
        except OSError as error:
            raise ValueError(f"cannot read {file} ({error.strerror})") from None

    return providers.WebIdentityProvider(
        jwt_provider_func=token,
        sts_endpoint=os.environ.get("AWS_ENDPOINT_URL_STS")
        or f"https://sts.{region}.amazonaws.com",
        role_arn=os.environ.get("AWS_ROLE_ARN"),
        role_session_name="retentate",
        # A retry would write the address, with the token in it, to the log.
        http_client=urllib3.PoolManager(timeout=10, retries=False, ssl_context=context),
    )


def _required(variable: str) -> str:
    if not (value := os.environ.get(variable)):
        raise InputError(f"This choice of RETENTATE_S3_CREDENTIALS needs {variable}.")
    return value
