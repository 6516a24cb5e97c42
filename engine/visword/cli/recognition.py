"""The commands that classify images and group them into themes."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from visword import choices
from visword.cli.output import counted, say, show, show_json, show_table
from visword.cli.parameters import AsJson, Overwrite, with_standard_input
from visword.cli.status import finish
from visword.errors import require
from visword.outputs import check_free

if TYPE_CHECKING:
    from visword.sources.names import Skipped

TYPICAL_LISTED = 3

ModelPath = Annotated[str, Argument(metavar="MODEL", help="The classifier's file.")]
ClassFolders = Annotated[
    str, Argument(metavar="FOLDER", help="A folder that holds a folder of images for each class.")
]
ImagePaths = Annotated[
    list[str],
    Argument(metavar="PATH...", help="Images, folders, or - for a list on standard input."),
]
FeatureKind = Annotated[
    choices.FeatureKind | None,
    Option(
        parser=str,
        metavar="KIND",
        help="dense-sift, multiscale-sift, patches, edges, sift, orb or surf.",
    ),
]
VocabularyPath = Annotated[
    str | None, Option(metavar="FILE", help="Use this vocabulary, and learn none.")
]
Seed = Annotated[int, Option(help="The seed of all random choices.")]

classify = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@classify.callback()
def _classify() -> None:
    """Train, apply and evaluate image classifiers.

    \b
    Examples:
      visword classify train scenes.npz labelled/
      visword classify predict scenes.npz new/
    """


@classify.command()
def train(
    model: ModelPath,
    folder: ClassFolders,
    method: Annotated[
        choices.ClassifierMethod,
        Option(parser=str, metavar="NAME", help="fisher, pyramid, bayes or learned."),
    ] = "fisher",
    words: Annotated[
        int | None, Option(help="Words: 32 for fisher, 200 for pyramid, 1000 for bayes.")
    ] = None,
    levels: Annotated[int | None, Option(help="The finest level: 2, or 0 for bayes.")] = None,
    features: FeatureKind = None,
    vocabulary: VocabularyPath = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Learn the classes in FOLDER, and write the classifier to MODEL.

    \b
    Examples:
      visword classify train scenes.npz labelled/
      visword classify train scenes.npz labelled/ --method pyramid --levels 3
    """
    from visword.recognition import ImageClassifier, labelled_images

    check_free(model, overwrite)
    images, labels = labelled_images(folder)
    classifier = ImageClassifier(
        method, words, levels, features=features, vocabulary=vocabulary, seed=seed
    )
    classifier.fit(images, labels).save(model, overwrite=overwrite)
    used = len(images) - len(classifier.skipped_)
    show(f"learnt {len(classifier.classes_):,} classes from {counted(used, 'image')}")
    finish(used, len(classifier.skipped_))


@classify.command()
def predict(model: ModelPath, paths: ImagePaths, as_json: AsJson = False) -> None:
    """Print each image's class and its score.

    \b
    Examples:
      visword classify predict scenes.npz new/ one.jpg
      visword classify predict scenes.npz new/ --json
    """
    from visword.recognition import ImageClassifier
    from visword.sources.names import Skipped

    results = ImageClassifier.load(model).classify(with_standard_input(paths))
    found = [result for result in results if not isinstance(result, Skipped)]
    if as_json:
        for prediction in found:
            show_json(asdict(prediction))
    else:
        show_table(((each.label, f"{each.score:.3f}", each.key) for each in found), "<>")
    _finish(len(found), tuple(result for result in results if isinstance(result, Skipped)))


@classify.command()
def evaluate(
    model: ModelPath,
    folder: ClassFolders,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the confusion matrix into this file.")
    ] = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Measure a classifier on held-out labelled images.

    \b
    Examples:
      visword classify evaluate scenes.npz held-out/ --plot confusion.png
    """
    from visword.recognition import ImageClassifier, labelled_images

    classifier = ImageClassifier.load(model)
    if plot is not None:
        from visword.plots.recognition import confusion_matrix
        from visword.plots.saving import format_of, save

        require("matplotlib", "plots")
        format_of(plot)
        check_free(plot, overwrite)
    images, names = labelled_images(folder)
    named = {str(label): label for label in classifier.classes_.tolist()}  # they may be numbers
    evaluation = classifier.evaluate(images, [named.get(name, name) for name in names])
    if as_json:
        show_json(
            {
                "accuracy": evaluation.accuracy,
                "mean_class_accuracy": evaluation.mean_class_accuracy,
                "classes": evaluation.classes.tolist(),
                "confusion": evaluation.confusion.tolist(),
            }
        )
    else:
        show_table(((name, f"{share:.1%}") for name, share in evaluation.by_class.items()), "<>")
        show(
            f"accuracy {evaluation.accuracy:.1%}, "
            f"mean per-class accuracy {evaluation.mean_class_accuracy:.1%}"
        )
    if plot is not None:
        save(confusion_matrix(evaluation), plot, overwrite=overwrite)
    _finish(len(images) - len(evaluation.skipped), evaluation.skipped)


def themes(
    paths: ImagePaths,
    count: Annotated[int, Option("--themes", "-n", help="How many themes to find.")] = 8,
    sheets: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Draw each theme's typical images as FOLDER/theme-N.png."),
    ] = None,
    method: Annotated[
        choices.ThemeMethod, Option(parser=str, metavar="NAME", help="words or learned.")
    ] = "words",
    words: Annotated[int, Option(help="The size of the vocabulary to learn.")] = 200,
    features: FeatureKind = None,
    vocabulary: VocabularyPath = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Group unlabelled images by how they look.

    Lists the most typical images of each theme, or with --json all of them.

    \b
    Examples:
      visword themes photos/ --themes 4 --sheets sheets/
    """
    from visword.recognition import Themes

    if sheets is not None:
        from visword.plots.recognition import theme_sheet
        from visword.plots.saving import save

        require("matplotlib", "plots")
        Path(sheets).mkdir(parents=True, exist_ok=True)
        for existing in Path(sheets).glob("theme-*.png"):
            check_free(existing, overwrite)
    found = Themes(count, words, method=method, features=features, vocabulary=vocabulary, seed=seed)
    found.fit(with_standard_input(paths))
    for number, theme in enumerate(found.themes_):
        title = f"theme {number}: {counted(len(theme.keys), 'image')}"
        if as_json:
            show_json({"theme": number, "images": theme.keys})
        else:
            show(title)
            for key in theme.keys[:TYPICAL_LISTED]:
                show(f"  {key}")
        if sheets is not None:
            save(
                theme_sheet(theme, title=title),
                Path(sheets, f"theme-{number}.png"),
                overwrite=overwrite,
            )
    _finish(len(found.labels_) - len(found.skipped_), found.skipped_)


def _finish(done: int, skipped: tuple[Skipped, ...]) -> None:
    for image in skipped:
        say(f"skipped {image.key}: {image.reason}")
    finish(done, len(skipped))
