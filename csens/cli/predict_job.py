"""From a model file and a table to a table of predictions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from csens.cli.console import progress_report, say, with_notes
from csens.cli.options import PredictOptions
from csens.cli.reading import as_typed
from csens.cli.saved_models import load_with_rule, model_path, output_path
from csens.data.files.reading import Cases, read_cases, read_cases_in_batches
from csens.data.files.writing import check_writable_format, write_batches
from csens.data.schema import CodedTable
from csens.errors import counted
from csens.estimators.base import EnsembleClassifier

_REASONS = 3


def predict(options: PredictOptions) -> None:
    model, data = model_path(options.model), as_typed(options.data)
    output = output_path(options.output, data, model)
    check_writable_format(output)
    classifier, notes, sizes = _load(model, options), _Notes(), []
    is_sheet = output.suffix.lower() == ".xlsx"

    def batches() -> Iterator[pd.DataFrame]:
        given = data, classifier.schema_, options.read
        # Whether a sheet gets a column as numbers depends on all its cells.
        for cases in [read_cases(*given)] if is_sheet else read_cases_in_batches(*given):
            notes.add(cases)
            sizes.append(len(cases.codes))
            answers = _answers(classifier, cases, options.explain)
            cells = cases.cells(for_sheet=is_sheet)
            cells.columns = _clear_of(answers.columns, cells.columns)
            yield pd.concat([cells, answers], axis="columns")

    remarks = write_batches(batches(), output)
    say(with_notes([f"{data.name}: {counted(sum(sizes), 'row')}"], notes.merged(len(sizes))))
    say(with_notes([f"Wrote {output}"], remarks))


def _load(path: Path, options: PredictOptions) -> EnsembleClassifier:
    if options.hardware.device != "auto":
        options.hardware.runtime()  # The estimator would fall back to the CPU.
    classifier = load_with_rule(path, options.costs, options.metric)
    own = vars(options.hardware).keys() & classifier.get_params()  # AutoClassifier has no device.
    return classifier.set_params(**{name: getattr(options.hardware, name) for name in own})


def _answers(classifier: EnsembleClassifier, cases: Cases, explains: bool) -> pd.DataFrame:
    rule, vote = classifier._rule(), classifier._vote(cases)
    proba, disagreement = vote.proba_and_disagreement(classifier.voting)
    labels = rule.decide(proba) if rule else proba.argmax(axis=1)
    answers = pd.DataFrame(proba, columns=[f"probability_{label}" for label in classifier.classes_])
    answers.insert(0, "prediction", classifier.classes_[labels])
    answers["disagreement"] = disagreement
    if not explains:
        return answers
    with progress_report("Explaining") as report:
        runtime = replace(classifier._runtime(), report=report)
        effects = classifier._shapley_values(cases.codes, runtime)
    return answers.join(_reasons(effects[np.arange(len(labels)), :, labels], cases))


class _Notes:
    """Each kind of note once. Its figures are those of the batch in which it first arose."""

    def __init__(self) -> None:
        self._kinds: dict[str, list[tuple[str, np.ndarray]]] = defaultdict(list)

    def add(self, cases: Cases) -> None:
        assert cases.table.rows is not None
        for note in cases.notes:
            kind = re.sub(r"(?<=[ .,])\d.*", "", note) + type(note).__name__
            self._kinds[kind].append((note, cases.table.rows[[0, -1]]))

    def merged(self, n_batches: int) -> Iterator[str]:
        for found in self._kinds.values():
            note, (first, last) = found[0]
            if n_batches == 1 or [own for own, _ in found] == [note] * n_batches:
                yield from dict.fromkeys(own for own, _ in found)
            else:
                more = f" (and likewise in {counted(len(found) - 1, 'later part')})" * (
                    len(found) > 1
                )
                yield type(note)(f"In rows {first:,} to {last:,}{more}: {note}")


def _reasons(effects: np.ndarray, cases: CodedTable) -> pd.DataFrame:
    """The columns that move each row's probability of its prediction most, up or down."""
    columns, reasons = cases.schema.columns, {}
    leading = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :_REASONS]
    for rank, own in enumerate(leading.T, 1):
        sizes = effects[np.arange(len(own)), own].round(4) + 0.0
        texts = (
            f"{columns[i].name} = {columns[i].spell(row[i])}"
            for i, row in zip(own, cases.codes, strict=True)
        )
        reasons[f"reason_{rank}"] = pd.Series(texts, dtype="string").mask(sizes == 0)
        reasons[f"effect_{rank}"] = pd.Series(sizes).mask(sizes == 0)
    return pd.DataFrame(reasons)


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
