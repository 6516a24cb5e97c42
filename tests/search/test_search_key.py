import shutil

import pytest

import visword


def test_search_key_refuses_a_source_that_has_changed(synced_index, folder, photos):
    shutil.copy(photos / "coins.jpg", folder / "coffee.jpg")
    with pytest.raises(visword.ImageError, match="has changed"):
        synced_index.search_key("sku", mirror=True)
