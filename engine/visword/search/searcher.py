"""From images and keys to results, over any collection that offers a `Part`."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from visword.errors import ImageError, OptionError, UnknownKeyError, ViswordError
from visword.features.batch import Images, Source, each_image, is_light, is_listed
from visword.features.extract import Image
from visword.features.model import Features
from visword.features.views import Views, extract_views
from visword.features.workers import in_workers
from visword.images.given import detached
from visword.images.indexed import indexed_picture, picture_in
from visword.matching.probe import Probe
from visword.presets import Settings
from visword.progress import Progress, progress_bar
from visword.search.detail import closer_probes, first_look, merged
from visword.search.explanation import Explanation, Other, explain, explain_closely
from visword.search.options import SearchOptions
from visword.search.parts import Candidate, Part
from visword.search.procedure import search
from visword.search.resemblance import StoredEmbeddings
from visword.search.results import Hit, Results
from visword.search.verifying import Sketches
from visword.sources.files import ImageFile, Skipped, canonical, is_url
from visword.threads import streamed
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.lookups import EncodedFeatures


@dataclass(frozen=True, eq=False)
class Searcher:
    vocabulary: Vocabulary
    settings: Settings
    open_part: Callable[[], AbstractContextManager[Part]]

    def probes(self, image: Image, options: SearchOptions) -> list[Probe]:
        """The image as words: upright, and then mirrored if that is asked."""
        views = extract_views(first_look(self.settings), options.region, options.mirror, image)
        return self.probes_of(views)

    def search(self, image: Image, options: SearchOptions) -> Results:
        image = detached(image)
        return _labelled(self._look(image, self.probes(image, options), options), image)

    def search_many(
        self, images: Images, options: SearchOptions, progress: Progress
    ) -> Iterator[Results]:
        """Results in the order of the images. One that fails has an `error` and no hits."""
        extraction = first_look(self.settings)
        work = functools.partial(extract_views, extraction, options.region, options.mirror)

        def finish(done: tuple[Source, Views | ViswordError]) -> Results:
            source, views = done
            try:
                if isinstance(views, ViswordError):
                    return _labelled(Results(error=views), source)
                return _labelled(self._look(source, self.probes_of(views), options), source)
            except ImageError as error:
                return _labelled(Results(error=error), source)

        sources: Iterable[Source] = each_image(images, urls=False)
        sources = list(sources) if is_listed(images) else sources
        total = len(sources) if isinstance(sources, list) else None
        extracted = in_workers(work, sources, light=is_light)
        with progress_bar("Searching", total, progress) as advance:
            for results in streamed(finish, extracted):
                advance(1)
                yield results

    def search_key(self, key: str, options: SearchOptions) -> Results:
        """Search with a stored image, which is itself left out. Only `detail=True` looks closer."""
        with self.open_part() as part:
            stored = _found(part, key)
            if options.region is None and not options.mirror and not options.detail:
                probe = self._as_probe(part, stored)
                is_blank = not len(probe.keypoints) and probe.embedding is None
                results = self._search(part, [] if is_blank else [probe], options, key)
                return replace(results, query=key, image=_shown(stored))
        source = stored.entry.source
        if source is None or is_url(source):
            raise OptionError(
                f"region, mirror and detail need pixels, and {key!r} has no local file; "
                "search with the image itself"
            )
        image, options = (
            indexed_picture(stored.entry),
            replace(options, detail=bool(options.detail)),
        )
        results = self._look(image, self.probes(image, options), options, key)
        return replace(results, query=key, image=_shown(stored))

    def explain(self, image: Image, key: str, options: SearchOptions) -> Explanation:
        image = detached(image)
        probes = self.probes(image, options)
        with self.open_part() as part:
            other = self._as_other(part, key)
        return explain_closely(probes, lambda: self._closer(image, options, probes[0], []), other)

    def explain_key(self, key: str, other_key: str) -> Explanation:
        """`explain` for the query that `search_key` makes of a stored image."""
        with self.open_part() as part:
            probe, other = self._as_probe(part, _found(part, key)), self._as_other(part, other_key)
        return explain([probe], other)

    def _as_other(self, part: Part, key: str) -> Other:
        stored = _found(part, key)
        return Other(self.vocabulary, stored.entry, self._as_probe(part, stored), part.statistics())

    def _look(
        self,
        image: Source,
        probes: list[Probe],
        options: SearchOptions,
        leave_out: str | None = None,
    ) -> Results:
        """Search with the image's probes, and then more closely if that is called for."""
        results = self.run(probes, options, leave_out)
        if closer := self._closer(image, options, probes[0], results.matches):
            return merged(results, self.run(closer, options, leave_out), options)
        return results

    def _closer(
        self, image: Source, options: SearchOptions, first: Probe, matches: list[Hit]
    ) -> list[Probe]:
        return closer_probes(self.vocabulary, self.settings, image, options, first, matches)

    def run(
        self, probes: list[Probe], options: SearchOptions, leave_out: str | None = None
    ) -> Results:
        return self.on_part(lambda part: self._search(part, probes, options, leave_out))

    def on_part[Result](self, work: Callable[[Part], Result]) -> Result:
        """The work's result on one view of the collection. On shards it may be started again."""
        with self.open_part() as part:
            return work(part)

    def _search(
        self, part: Part, probes: list[Probe], options: SearchOptions, leave_out: str | None
    ) -> Results:
        if options.expand is None and options.verify and self.settings.expand:
            options = replace(options, expand=True)
        results = search(part, self.vocabulary, probes, options, self.settings.shortlist, leave_out)
        return replace(results, query_size=probes[0].size if probes else None)

    def _as_probe(self, part: Part, stored: Candidate) -> Probe:
        (encoded,) = part.read(EncodedFeatures(), [stored])
        (sketch,) = part.read(Sketches(), [stored])
        is_learned = self.settings.extraction.weights is not None
        (embedding,) = part.read(StoredEmbeddings(), [stored]) if is_learned else [None]
        return Probe.of_encoded(encoded, stored.entry.size, sketch, embedding)

    def probes_of(self, views: Views) -> list[Probe]:
        return Probe.of_views(self.vocabulary, views, self.settings.assignments)


def _shown(stored: Candidate) -> object:
    return stored.entry.source and picture_in(stored.entry.source, stored.entry)


def _found(part: Part, key: str) -> Candidate:
    if not isinstance(key, str) or not (candidate := part.find(key)):
        raise UnknownKeyError(key)
    return candidate


def _labelled(results: Results, image: Source) -> Results:
    if isinstance(image, ImageFile | Skipped):
        return replace(results, query=image.key, image=image.key)
    name = canonical(image) if isinstance(image, str | os.PathLike) else None
    return replace(
        results, query=name, image=None if isinstance(image, Features) else name or image
    )
