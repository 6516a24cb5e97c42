"""`train`."""

from typing import Annotated

from typer import Argument, Option

from visword import choices
from visword.cli import parameters as shared
from visword.cli.opening import looks_like_image
from visword.cli.output import show, show_json
from visword.cli.status import counting_warnings, finish
from visword.errors import OutputError


def train(
    output: Annotated[str, Argument(metavar="VOCABULARY", help="The file to make.")],
    paths: Annotated[
        list[str],
        Argument(metavar="PATH", help="Files, folders, archives or URLs; - reads a list."),
    ],
    words: Annotated[int, Option(metavar="N", help="From 16 to 1,048,576.")] = 100_000,
    method: Annotated[
        choices.Clustering,
        Option(
            parser=str, metavar="NAME", help="hierarchical, minibatch, mean-shift or agglomerative."
        ),
    ] = "hierarchical",
    features: shared.FeatureKind = "sift",
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same words.")] = 0,
    samples: Annotated[
        int | None, Option(metavar="N", help="The most descriptors to cluster.")
    ] = None,
    overwrite: shared.Overwrite = False,
    as_json: shared.AsJson = False,
) -> None:
    """Learn a vocabulary from your own images.

    visword ships one, so this is only for unusual images or other features.

    \b
    Examples:
      visword train own.vocab photos/ --words 1000
      visword add own.db photos/ --vocabulary own.vocab
    """
    from visword.outputs import check_free

    if looks_like_image(output):
        raise OutputError(f"{output} is named like an image; the vocabulary file comes first")
    check_free(output, overwrite)

    from visword.vocabulary.vocabulary import Vocabulary

    images = list(shared.with_standard_input(paths))
    with counting_warnings() as skipped:
        vocabulary = Vocabulary.train(
            images, words, method=method, features=features, seed=seed, samples=samples
        )
    vocabulary.save(output, overwrite=overwrite)
    if as_json:
        show_json({"path": output, "words": len(vocabulary), "features": vocabulary.features})
    else:
        show(f"{len(vocabulary):,} {vocabulary.features} words in {output}")
    finish(1, len(skipped))
