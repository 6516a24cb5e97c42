"""Searching a collection with queries whose right answers are known."""

from collections.abc import Iterator, Sequence
from copy import replace
from itertools import chain
from typing import Protocol

from visword.errors import ImageError, OptionError, UnknownKeyError
from visword.evaluation.answers import is_file
from visword.evaluation.marking import mark, summed
from visword.evaluation.measures import Query
from visword.evaluation.report import Evaluation
from visword.features.batch import Images
from visword.progress import Progress, progress_bar
from visword.search.options import SearchOptions
from visword.search.results import Results
from visword.sources.files import describe
from visword.threads import streamed


class Searchable(Protocol):
    """An index, so that the hits are those that its users get."""

    def search_key(self, key: str, k: SearchOptions) -> Results: ...

    def search_stream(
        self, images: Images, k: SearchOptions, *, progress: bool
    ) -> Iterator[Results]: ...


def evaluate(
    index: Searchable, queries: Sequence[Query], options: SearchOptions, progress: Progress
) -> Evaluation:
    files: list[Query] = []
    keys: list[Query] = []
    for query in queries:
        (files if is_file(query.image) else keys).append(query)

    def with_key(query: Query) -> Results:
        try:
            return index.search_key(query.image, options)
        except (UnknownKeyError, ImageError, OptionError) as error:
            return Results(error=error)

    # One more, for a query that is stored and finds itself.
    wider = replace(options, k=options.k + 1)
    found = chain(
        index.search_stream([describe(query.image) for query in files], wider, progress=False),
        streamed(with_key, keys),
    )
    marks = []
    with progress_bar("Evaluating", len(queries), progress) as advance:
        for query, results in zip(files + keys, found, strict=True):
            marks.append(mark(query, results, options.k))
            advance(1)
    return summed(marks, options.verify)
