"""Find the same object, cover, painting or place among millions of images.

Names load when first used, so that importing visword costs almost nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from visword import notebook
from visword.errors import (
    ClusterError,
    ImageError,
    IndexBusyError,
    IndexDamagedError,
    IndexFileError,
    ManifestError,
    MissingExtraError,
    NoFeaturesError,
    OptionError,
    OutputError,
    ShardLostError,
    UnknownKeyError,
    ViswordError,
    VocabularyError,
    WeightsError,
)

if TYPE_CHECKING:
    from visword.backend.info import Info
    from visword.collection.duplicates.groups import Group, Member
    from visword.collection.duplicates.moving import MoveReport
    from visword.collection.duplicates.scan import Duplicates
    from visword.collection.vectors import Vectors
    from visword.evaluation.report import Evaluation, Failure
    from visword.features.extract import extract
    from visword.features.model import Features
    from visword.index import Index
    from visword.indexing.pipeline import Report
    from visword.indexing.sync.report import SyncReport
    from visword.restoring import restore
    from visword.search.explanation import Explanation, compare, explain_pair
    from visword.search.options import SearchOptions
    from visword.search.results import Hit, Results
    from visword.sources.manifest import read_manifest
    from visword.sources.names import Skipped
    from visword.tuning import Trial, sweep
    from visword.vocabulary.vocabulary import Vocabulary
    from visword_storage.catalogue.entries import Entry

__version__ = "0.2.0"

_HOMES = {
    "Duplicates": "visword.collection.duplicates.scan",
    "Entry": "visword_storage.catalogue.entries",
    "Evaluation": "visword.evaluation.report",
    "Explanation": "visword.search.explanation",
    "Failure": "visword.evaluation.report",
    "Features": "visword.features.model",
    "Group": "visword.collection.duplicates.groups",
    "Hit": "visword.search.results",
    "Index": "visword.index",
    "Info": "visword.backend.info",
    "Member": "visword.collection.duplicates.groups",
    "MoveReport": "visword.collection.duplicates.moving",
    "Report": "visword.indexing.pipeline",
    "Results": "visword.search.results",
    "SearchOptions": "visword.search.options",
    "Skipped": "visword.sources.names",
    "SyncReport": "visword.indexing.sync.report",
    "Trial": "visword.tuning",
    "Vectors": "visword.collection.vectors",
    "Vocabulary": "visword.vocabulary.vocabulary",
    "compare": "visword.search.explanation",
    "explain_pair": "visword.search.explanation",
    "extract": "visword.features.extract",
    "read_manifest": "visword.sources.manifest",
    "restore": "visword.restoring",
    "sweep": "visword.tuning",
}
_SUBPACKAGES = ("cluster", "plots", "recognition", "server")

__all__ = [
    "ClusterError",
    "Duplicates",
    "Entry",
    "Evaluation",
    "Explanation",
    "Failure",
    "Features",
    "Group",
    "Hit",
    "ImageError",
    "Index",
    "IndexBusyError",
    "IndexDamagedError",
    "IndexFileError",
    "Info",
    "ManifestError",
    "Member",
    "MissingExtraError",
    "MoveReport",
    "NoFeaturesError",
    "OptionError",
    "OutputError",
    "Report",
    "Results",
    "SearchOptions",
    "ShardLostError",
    "Skipped",
    "SyncReport",
    "Trial",
    "UnknownKeyError",
    "Vectors",
    "ViswordError",
    "Vocabulary",
    "VocabularyError",
    "WeightsError",
    "compare",
    "explain_pair",
    "extract",
    "read_manifest",
    "restore",
    "sweep",
]


def _draw_results(results: Results) -> bytes | None:
    from visword.plots.hits import notebook_picture

    return notebook_picture(results)


notebook.draw_results = _draw_results


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"visword.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'visword' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
