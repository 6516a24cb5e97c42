"""Keeping the passwords and signatures of URLs out of keys, sources and messages."""

import re
from urllib.parse import unquote

from xxhash import xxh3_64_hexdigest

_URL_IN_TEXT = re.compile(r"[A-Za-z][A-Za-z0-9+.-]{1,20}://\S*[^\s'\":,.)]")
# Some stores write a container's name before the @, so only a web address loses a lone user.
_USER = re.compile(r"(?i)(?:(?<=http://)|(?<=https://))[^/?#]*@")
_PASSWORD = re.compile(r"(?<=://)([^/?#:]*):[^/?#]*(?=@)")
_WEB_QUERY = re.compile(r"(?is)((?:.*::)?https?://[^?#]*)\?([^#]*)(.*)")
_SECRET = re.compile(
    r"x-(amz|goog|oss)-.*|(.*[-_])?(signature|sig|hmac|password|passwd|pwd|secret)"
    r"|(api|access|auth)[-_]?(key|token)|auth|authorization|jwt"
)
# These go with a signature and change with it: S3, CloudFront, Cloud Storage and Azure.
_PART_OF_SIGNATURE = re.compile(
    r"expires|policy|key-pair-id|keyname|(aws|oss)accesskeyid|googleaccessid"
    r"|s(v|s|rt|p|e|t|pr|r|i|ip|dd|es|cid)|sk(oid|tid|t|e|s|v)"
)
_DIGESTED = "xxh3-"


def without_secrets(url: str) -> str:
    """A URL's lasting name: the same whoever signed it, and whenever. A path is left as it is."""
    if "://" not in url or url.startswith("/"):
        return url
    url = _PASSWORD.sub(r"\1", _USER.sub("", url))
    if not (parts := _WEB_QUERY.fullmatch(url)):
        return url
    address, query, fragment = parts.groups()
    fields = [(unquote(field.partition("=")[0]).lower(), field) for field in query.split("&")]
    signed = any(_SECRET.fullmatch(name) for name, _ in fields)
    public = [
        _digested(field) if name.endswith("token") else field
        for name, field in fields
        if not (_SECRET.fullmatch(name) or (signed and _PART_OF_SIGNATURE.fullmatch(name)))
    ]
    return address + ("?" + "&".join(public) if public else "") + fragment


def text_without_secrets(text: str) -> str:
    """A message, such as a library's, with each URL in it made safe to show."""
    return _URL_IN_TEXT.sub(lambda url: without_secrets(url[0]), text)


def _digested(field: str) -> str:
    """A token may be all that tells two pictures apart, so its digest stays in the name."""
    name, _, token = field.partition("=")
    if token.startswith(_DIGESTED):
        return field
    return f"{name}={_DIGESTED}{xxh3_64_hexdigest(ascii(token).encode())}"
