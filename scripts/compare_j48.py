"""Compare C45Classifier with Weka's J48, or record J48's answers for the tests. Needs a JDK.

    python -m scripts.compare_j48 compare CORPUS weka.jar
    python -m scripts.compare_j48 record weka.jar

CORPUS is a folder of data sets, as scripts/corpus.py reads it.
"""

import argparse
import json
import runpy
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from csens.c45 import C45Classifier, fit_tree
from csens.data.files import Dataset
from csens.data.inference import infer_schema
from csens.data.labels import encode_labels
from csens.data.schema import Schema
from scripts.corpus import read_corpus

TESTS = Path(__file__).parents[1] / "tests" / "c45"
FOLDS = 4
REPEATS = 3

# Takes J48's options, the repeats and pairs of training and test files; prints JSON for each pair.
# One process serves all, and the clock covers fitting alone, so that Java is timed warm.
DRIVER = """
import java.io.FileReader;
import java.util.Arrays;
import weka.classifiers.trees.J48;
import weka.core.Instances;
import weka.core.Utils;

class Driver {
    public static void main(String[] arguments) throws Exception {
        for (int i = 2; i < arguments.length; i += 2) {
            Instances train = read(arguments[i]), test = read(arguments[i + 1]);
            J48 tree = new J48();
            tree.setOptions(Utils.splitOptions(arguments[0]));
            double seconds = Double.MAX_VALUE;
            for (int left = Integer.parseInt(arguments[1]); left > 0; left--) {
                long start = System.nanoTime();
                tree.buildClassifier(train);
                seconds = Math.min(seconds, (System.nanoTime() - start) / 1e9);
            }
            int[] labels = new int[test.numInstances()];
            double[][] shares = new double[labels.length][];
            for (int row = 0; row < labels.length; row++) {
                labels[row] = (int) tree.classifyInstance(test.instance(row));
                shares[row] = tree.distributionForInstance(test.instance(row));
            }
            System.out.println(Arrays.asList(
                seconds, (int) tree.measureNumLeaves(), (int) tree.measureTreeSize(),
                Arrays.toString(labels), Arrays.deepToString(shares)));
        }
    }

    static Instances read(String path) throws Exception {
        Instances data = new Instances(new FileReader(path));
        data.setClassIndex(data.numAttributes() - 1);
        return data;
    }
}
"""
DRIVER_FIELDS = ("seconds", "leaves", "nodes", "labels", "probabilities")

Split = tuple[pd.DataFrame, pd.DataFrame]
"""Training and test rows, each with the class in its last column."""


def write_arff(path: Path, rows: pd.DataFrame, schema: Schema) -> None:
    """Write categories as their indices, which need no quoting."""
    lines = ["@relation table"]
    for i, column in enumerate(schema.columns):
        indices = ",".join(map(str, range(len(column.categories))))
        lines.append(f"@attribute a{i} " + (f"{{{indices}}}" if indices else "numeric"))
    codes = pd.DataFrame(schema.read(rows).codes)
    codes = codes.where((codes >= 0) | ~schema.nominal)  # A class that only the test rows have.
    data = codes.to_csv(header=False, index=False, na_rep="?", float_format="%.17g")
    path.write_text("\n".join([*lines, "@data", data]))


def run_j48(splits: list[Split], jar: Path, options: str = "") -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        driver = Path(folder, "Driver.java")
        driver.write_text(DRIVER)
        command = ["java", "-cp", str(jar), str(driver), options, str(REPEATS)]
        for train, test in splits:
            target = train.columns[-1]
            schema = infer_schema(train.astype({target: "category"})).schema
            for rows in (train, test):
                command.append(f"{folder}/{len(command)}.arff")
                write_arff(Path(command[-1]), rows, schema)
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [dict(zip(DRIVER_FIELDS, json.loads(line), strict=True)) for line in output.splitlines()]


def cut_into_folds(dataset: Dataset) -> list[Split]:
    table = dataset.features.assign(**{dataset.target: dataset.labels})
    folds = KFold(FOLDS, shuffle=True, random_state=0).split(table)
    return [(table.iloc[train], table.iloc[test]) for train, test in folds]


def quickest(function: Callable[..., Any], *arguments: Any) -> float:
    return min(timeit.repeat(lambda: function(*arguments), number=1, repeat=REPEATS))


def compare_one(splits: list[Split], results: list[dict[str, Any]]) -> dict[str, float]:
    """Compare on one data set's folds. Each side's time is that of its quickest fit."""
    n_rows = sum(len(test) for _, test in splits)
    agreed, same_size, gap, from_table, from_codes = 0, 0, 0.0, [], []
    for (train, test), j48 in zip(splits, results, strict=True):
        model, X = C45Classifier(), test.iloc[:, :-1]
        features, y = train.iloc[:, :-1], train.iloc[:, -1]
        from_table.append(quickest(model.fit, features, y))
        # J48 starts from rows that are encoded already, so this is the like-for-like time.
        codes, labels = model.schema_.read(features).codes, encode_labels(y, len(y))[1]
        n_categories = model.schema_.n_categories
        from_codes.append(quickest(fit_tree, codes, n_categories, labels, len(model.classes_)))
        agreed += (model.predict(X) == model.classes_[j48["labels"]]).sum()
        same_size += (model.tree_.n_leaves, model.tree_.n_nodes) == (j48["leaves"], j48["nodes"])
        gap = max(gap, np.abs(model.predict_proba(X) - j48["probabilities"]).max())
    j48_seconds = min(j48["seconds"] for j48 in results)
    return {
        "rows": n_rows,
        "agreement": agreed / n_rows,
        "same_size": same_size / FOLDS,
        "probability_gap": gap,
        "fit_ms": 1000 * min(from_table),
        "fit_tree_ms": 1000 * min(from_codes),
        "j48_ms": 1000 * j48_seconds,
        "fit_speedup": j48_seconds / min(from_table),
        "fit_tree_speedup": j48_seconds / min(from_codes),
    }


def compare(corpus: Path, jar: Path) -> None:
    folds = {dataset.name: cut_into_folds(dataset) for dataset in read_corpus(corpus)}
    answers = iter(run_j48(list(chain(*folds.values())), jar))
    rows = {name: compare_one(folds[name], list(islice(answers, FOLDS))) for name in folds}
    results = pd.DataFrame.from_dict(rows, orient="index").sort_values("rows")
    summary = results.agg(["min", "median", "max"])
    print(pd.concat([results, summary]).to_string(float_format="{:.5g}".format))


def record(jar: Path) -> None:
    cases = runpy.run_path(str(TESTS / "j48_cases.py"))
    splits = [cases["split"](name) for name in cases["NAMES"]]
    lines = []
    for options in cases["SETTINGS"]:
        for name, j48 in zip(cases["NAMES"], run_j48(splits, jar, options), strict=True):
            # The sum over rows stands in for the probabilities, to keep the file small.
            totals = np.sum(j48.pop("probabilities"), axis=0).round(8).tolist()
            labels = "".join(map(str, j48["labels"]))
            size = [j48["leaves"], j48["nodes"]]
            entry = {"name": name, "options": options, "size": size, "totals": totals}
            lines.append(json.dumps(entry | {"labels": labels}) + "\n")
    (TESTS / "j48_answers.jsonl").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for action, paths in ((compare, ["corpus", "jar"]), (record, ["jar"])):
        command = commands.add_parser(action.__name__)
        command.set_defaults(action=action)
        for name in paths:
            command.add_argument(name, type=Path)
    arguments = vars(parser.parse_args())
    arguments.pop("action")(**arguments)


if __name__ == "__main__":
    main()
