import io

from PIL import Image

from tests.server.harness import running
from visword import Index


def upload(colour):
    content = io.BytesIO()
    Image.new("RGB", (200, 150), colour).save(content, "PNG")
    return {"image": content.getvalue()}


def test_a_blank_upload_is_stored_and_found_by_its_embedding(network, tmp_path):
    with (
        Index.create(tmp_path / "learned.db", preset="learned") as index,
        running(index, write=True) as client,
    ):
        for colour in ("blue", "red"):
            client.put(f"/image?key={colour}", files=upload(colour)).raise_for_status()
        hits = client.post("/search", files=upload("red")).json()["hits"]
    assert [(hit["key"], hit["match"]) for hit in hits] == [("red", False), ("blue", False)]
