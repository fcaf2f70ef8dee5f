"""Where a bucket is and how to get in. Only what the admin gives counts: keys are never looked up."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from wild_shared.errors import InputError

_URL = re.compile(r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:/\w[\w.-]*)*)/?", re.ASCII)
_ENDPOINT = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:(?P<port>\d{1,5}))?(/[\w.-]+)*", re.ASCII)
_WORD = re.compile(r"[!-~]+")


@dataclass(frozen=True)
class BucketAddress:
    bucket: str
    prefix: str
    endpoint: str
    public_endpoint: str | None
    """Where volunteers reach the store. With None, they get no links to it."""
    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)
    region: str = "us-east-1"

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")

    @classmethod
    def parse(cls, url: str, variables: Mapping[str, str]) -> Self:
        """A message never repeats a value, since a misplaced one may be a secret."""

        def setting(name: str, form: re.Pattern[str], meaning: str, default: str = "") -> str:
            value = variables.get(name, "").strip() or default
            if form is _ENDPOINT:
                value = value.rstrip("/")
            if not (found := form.fullmatch(value)) or int(found.groupdict().get("port") or 0) > 65535:
                raise InputError(f"{name} is {'not usable' if value else 'not set'}; set it to {meaning}")
            return value

        if not (place := _URL.fullmatch(url)):
            raise InputError("the storage is not a bucket's URL; give one such as s3://BUCKET/PREFIX, without keys")
        address = "the store's address, such as https://s3.eu-west-1.amazonaws.com"
        endpoint = setting("WILD_S3_ENDPOINT", _ENDPOINT, address)
        private = variables.get("WILD_S3_PUBLIC_ENDPOINT", "").strip() == "none"
        return cls(
            bucket=place[1],
            prefix=place[2].lstrip("/"),
            endpoint=endpoint,
            public_endpoint=None if private else setting("WILD_S3_PUBLIC_ENDPOINT", _ENDPOINT, address, endpoint),
            access_key=setting("WILD_S3_ACCESS_KEY", _WORD, "the id of a key that may read, write, list and delete"),
            secret_key=setting("WILD_S3_SECRET_KEY", _WORD, "that key's secret"),
            region=setting("WILD_S3_REGION", _WORD, "the bucket's region", cls.region),
        )
