"""Searching a collection with queries whose right answers are known."""

from collections.abc import Sequence
from copy import replace
from itertools import chain

from visword.errors import ImageError, OptionError, UnknownKeyError
from visword.evaluation.answers import is_file
from visword.evaluation.marking import mark, summed
from visword.evaluation.measures import Query
from visword.evaluation.report import Evaluation
from visword.progress import Progress, progress_bar
from visword.search.options import SearchOptions
from visword.search.results import Results
from visword.search.searcher import Searcher
from visword.sources.files import describe
from visword.threads import streamed


def evaluate(
    searcher: Searcher, queries: Sequence[Query], options: SearchOptions, progress: Progress
) -> Evaluation:
    files: list[Query] = []
    keys: list[Query] = []
    for query in queries:
        (files if is_file(query.image) else keys).append(query)

    def with_key(query: Query) -> Results:
        try:
            return searcher.search_key(query.image, options)
        except (UnknownKeyError, ImageError, OptionError) as error:
            return Results(error=error)

    # One more, for a query that is stored and finds itself.
    wider = replace(options, k=options.k + 1)
    found = chain(
        searcher.search_many([describe(query.image) for query in files], wider, False),
        streamed(with_key, keys),
    )
    marks = []
    with progress_bar("Evaluating", len(queries), progress) as advance:
        for query, results in zip(files + keys, found, strict=True):
            marks.append(mark(query, results, options.k))
            advance(1)
    return summed(marks, options.verify)
