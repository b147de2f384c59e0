"""Gives a MinIO server the bucket and the two accounts that a deployment uses."""

from minio import MinioAdmin
from minio.credentials.providers import StaticProvider
from pydantic import SecretStr

from retentate.adapters.s3 import S3Store, s3_errors
from retentate.core.addresses import Address
from retentate.core.patience import once_available
from retentate.core.settings import Settings

UPLOADER = "uploader"
_STARTING_S = 120.0  # that a store which is started at the same time may take


def set_up_accounts(
    settings: Settings, root_user: str, root_password: str, uploader_secret: str
) -> None:
    """The services' account may use only the bucket. The uploader may write the inbox and read the outbox."""
    root = {"s3_access_key": root_user, "s3_secret_key": SecretStr(root_password)}
    once_available(lambda: S3Store(settings.model_copy(update=root)), _STARTING_S)
    address = Address.parse(settings.s3_endpoint, "RETENTATE_S3_ENDPOINT")
    bucket = f"arn:aws:s3:::{settings.s3_bucket}"
    writing = ["s3:PutObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"]
    accounts: dict[tuple[str, str], list[dict[str, object]]] = {
        (settings.s3_access_key, settings.s3_secret_key.get_secret_value()): [
            {"Action": ["s3:*"], "Resource": [bucket, f"{bucket}/*"]}
        ],
        (UPLOADER, uploader_secret): [
            {"Action": writing, "Resource": [f"{bucket}/inbox/*"]},
            {"Action": ["s3:GetObject"], "Resource": [f"{bucket}/outbox/*"]},
            # Clients ask where the bucket is, and whether a folder exists, before they copy.
            {"Action": ["s3:GetBucketLocation"], "Resource": [bucket]},
            {
                "Action": ["s3:ListBucket"],
                "Resource": [bucket],
                "Condition": {
                    "StringLike": {"s3:prefix": ["inbox", "inbox/*", "outbox", "outbox/*"]}
                },
            },
        ],
    }
    admin = MinioAdmin(
        endpoint=address.authority,
        credentials=StaticProvider(root_user, root_password),
        region=settings.s3_region,
        secure=address.encrypted,
    )
    with s3_errors():
        for (user, secret), statements in accounts.items():
            policy = {
                "Version": "2012-10-17",
                "Statement": [{"Effect": "Allow"} | s for s in statements],
            }
            admin.policy_add(f"retentate-{user}", policy=policy)
            admin.user_add(user, secret)
            admin.policy_set(f"retentate-{user}", user=user)
