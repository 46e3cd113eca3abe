"""Accuracy, precision, recall and the confusion matrix of a classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score

from firmware.labels import is_idle, label_key
from firmware.manifest import NO_MACHINE


def credited(truth: ArrayLike, predicted: ArrayLike, labels: Sequence[str]) -> NDArray[np.int64]:
    """The predictions, with the true label wherever both it and the prediction mean a machine at rest."""
    at_rest = np.array([is_idle(label) or label_key(label) == NO_MACHINE for label in labels])
    true = np.asarray(truth)
    given = np.asarray(predicted)
    return np.where(at_rest[true] & at_rest[given], true, given)


def classification_figures(
    truth: ArrayLike, predicted: ArrayLike, labels: Sequence[str], counts: ArrayLike | None = None
) -> dict[str, Any]:
    """Rows of the confusion matrix are true labels. The unweighted averages are over the labels that the data holds."""
    indices = list(range(len(labels)))
    predicted = credited(truth, predicted, labels)
    confusion = confusion_matrix(truth, predicted, labels=indices, sample_weight=counts)
    precision, recall, f1, count = precision_recall_fscore_support(
        truth, predicted, labels=indices, sample_weight=counts, zero_division=0
    )
    return {
        "accuracy": round(float(confusion.trace() / confusion.sum()), 5),
        "macro_f1": round(float(f1[count > 0].mean()), 5),
        "uap": round(float(precision[count > 0].mean()), 5),
        "uar": round(float(recall[count > 0].mean()), 5),
        "labels": list(labels),
        "confusion": confusion.tolist(),
        "per_class": {
            label: {
                "precision": round(float(precision[index]), 5),
                "recall": round(float(recall[index]), 5),
                "f1": round(float(f1[index]), 5),
                "count": int(count[index]),
            }
            for index, label in enumerate(labels)
            if count[index]
        },
    }


def area_under_roc(counts: Mapping[tuple[bool, float], int]) -> float | None:
    """`counts` is by whether it was a fault, and its score. None unless there are both faults and normal input."""
    if len({is_fault for is_fault, _ in counts}) < 2:
        return None
    are_faults, scores = zip(*counts, strict=True)
    return round(float(roc_auc_score(are_faults, scores, sample_weight=list(counts.values()))), 5)


def item_figures(
    truth: ArrayLike, predicted: ArrayLike, labels: Sequence[str], normal: Sequence[str]
) -> dict[str, Any]:
    """The figures for items that are judged once each. A defect under another's name is wrong, but not missed."""
    figures = classification_figures(truth, predicted, labels)
    confusion = np.array(figures["confusion"])
    is_normal = np.isin(labels, normal)
    return figures | {
        "items": int(confusion.sum()),
        "normal_items": int(confusion[is_normal].sum()),
        "missed": int(confusion[~is_normal][:, is_normal].sum()),
        "false_alarms": int(confusion[is_normal][:, ~is_normal].sum()),
    }
