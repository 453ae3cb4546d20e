"""From a model file and a table to a table of predictions."""

from collections.abc import Collection, Iterable

import pandas as pd

from csens.cli.console import say, with_notes
from csens.cli.options import MODEL, PredictOptions
from csens.cli.reading import as_typed
from csens.data.files import check_writable_format, read_cases, write_table
from csens.errors import InputError, counted
from csens.estimators import load


def predict(options: PredictOptions) -> None:
    model, data, output = map(as_typed, (options.model, options.data, options.output))
    model = model / MODEL if model.is_dir() else model
    output = output.resolve()  # As the writer will.
    for source in data, model:
        if output.exists() and source.exists() and output.samefile(source):
            raise InputError(
                f"output would overwrite the input {source.name}; choose another name."
            )
    check_writable_format(output)
    options.hardware.runtime()  # The estimator would fall back to the CPU.
    classifier = load(model)
    own = vars(options.hardware).keys() & classifier.get_params()  # AutoClassifier has no device.
    classifier.set_params(**{name: getattr(options.hardware, name) for name in own})
    cases = read_cases(data, classifier.schema_, options.read)
    say(with_notes([f"{data.name}: {counted(len(cases.codes), 'row')}"], cases.notes))

    proba = classifier.predict_proba(cases)
    answers = pd.DataFrame(proba, columns=[f"probability_{label}" for label in classifier.classes_])
    answers.insert(0, "prediction", classifier.classes_[proba.argmax(axis=1)])
    answers["disagreement"] = classifier.disagreement(cases)
    cells = cases.cells(for_sheet=output.suffix.lower() == ".xlsx")
    cells.columns = _clear_of(answers.columns, cells.columns)
    notes = write_table(pd.concat([cells, answers], axis="columns"), output)
    say(with_notes([f"Wrote {output}"], notes))


def _clear_of(ours: Collection[str], theirs: Collection[str]) -> Iterable[str]:
    """The input's column names, prefixed where they clash, as in an earlier output."""
    taken, names = {*ours, *theirs}, []
    for name in theirs:
        if name in ours:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        names.append(name)
    return names
