from PIL import Image, ImageOps

import visword
from benchmarks import edits
from tests.photos import photo


def test_duplicates_group_copies_without_chaining(tmp_path):
    coffee, collage = photo("coffee"), Image.new("RGB", (1040, 512))
    collage.paste(photo("astronaut"), (0, 0))
    collage.paste(photo("camera"), (528, 0))
    pictures = {
        "0-collage": collage,
        "astronaut": photo("astronaut"),
        "camera": photo("camera"),
        "coffee": coffee,
        "coffee-small": edits.shrunk(coffee),
        "coffee-turned": edits.turned(coffee),
        "coffee-flipped": ImageOps.mirror(coffee),
        "left": photo("motorcycle_left"),
        "right": photo("motorcycle_right"),
    }
    with visword.Index.create(tmp_path / "index.db") as index:
        for key, picture in pictures.items():
            picture.save(tmp_path / f"{key}.jpg")
        index.put_many((key, tmp_path / f"{key}.jpg") for key in pictures)
        with_collage, coffees = index.duplicates()
        assert with_collage in [("0-collage", "astronaut"), ("0-collage", "camera")]
        assert coffees == ("coffee", "coffee-small", "coffee-turned")
        assert "coffee-flipped" in list(index.duplicates(mirror=True))[1]
