import pytest

from visword.sources.credentials import without_secrets
from visword.sources.names import Skipped


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://ann:p@ss@host/a.jpg", "https://host/a.jpg"),
        ("https://ghp_secret@host/a.jpg", "https://host/a.jpg"),
        ("ftp://ann:secret@host:21/a.jpg", "ftp://ann@host:21/a.jpg"),
        ("https://h/a?X-Amz-Date=1&versionId=7&X-Amz-Signature=s", "https://h/a?versionId=7"),
        ("https://h/a?AWSAccessKeyId=k&Signature=s%2F&Expires=1", "https://h/a"),
        ("https://h/a?sv=1&se=2&sp=r&sr=b&sig=s#top", "https://h/a#top"),
        ("https://h/a?id=3&api_key=s&access_token=t", "https://h/a?id=3"),
        ("zip://a.jpg::https://u:p@h/b.zip?Signature=s", "zip://a.jpg::https://h/b.zip"),
    ],
)
def test_secrets_are_left_out(url, name):
    assert without_secrets(url) == without_secrets(name) == name
    assert Skipped(url, f"403, url='{url}'") == Skipped(name, f"403, url='{name}'")


@pytest.mark.parametrize(
    "name",
    [
        "https://host:8000/a@2x.jpg?key=7&st=1&mail=a@b",
        "abfs://container@account/a.jpg",
        "s3://bucket/a?sig=1",
        "zip://a@2x.jpg::/b.zip",
        "/photos/https://a:b@c",
    ],
)
def test_other_names_stay(name):
    assert without_secrets(name) == name


def test_a_token_is_hidden_and_still_tells_pictures_apart():
    first, second = (without_secrets(f"https://h/get?token=secret{n}") for n in (1, 2))
    assert first != second and "secret" not in first and without_secrets(first) == first
