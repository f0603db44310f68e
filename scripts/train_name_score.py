"""Train the weights with which context moves a word's odds of being a name. Run build_word_lists.py first.

The examples are the words that the detector's rules leave to the score. A neighbouring word counts through its
vector, so "erklärte" learns from "sagte"; each frequent word's weight is then worked out in advance.
docs/accuracy.md has the command.
"""

import argparse
from collections import Counter
from unittest.mock import patch

import numpy as np
from name_model import labelled
from name_model.shipping import write_weights
from name_model.sources import LANGUAGES, Vectors, spacy_table
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from coatcheck.detect.names import capitalised, score
from coatcheck.detect.tenant.vocabulary import Vocabulary

SIDES = "<>"
"""A feature "<said" is the token before the word, and ">said" the token after it."""
NEIGHBOURS = {"en": 5000, "de": 8000, "es": 2000}
COMPONENTS = 48
LEAST_COUNT = 4
LEAST_WEIGHT = 0.25
ODDS_SCALE = 4.0
"""The word's own odds are scaled up by this, so that regularisation hardly shrinks their weight."""
LEAST_PROBABILITY = 0.2
"""A miss is a leak, so it costs about four false alarms."""


def examples_in(row):
    """(odds, features, is a name, weight) for each word that the score is asked about."""
    examples = []

    def note(text, start, end, at, known, gaps):
        if (label := row.labels[start]) in ("PERSON", "OTHER", None):
            features = score.features_of(text, start, end, at, known, gaps)
            examples.append((known[at].odds, features, label == "PERSON", row.weight))
        return False

    with patch.object(score, "is_likely_name", note):
        capitalised.find_names(row.text, Vocabulary())
    return examples


def neighbour_vectors(tables):
    """The vectors of the frequent words, reduced to `COMPONENTS` dimensions."""
    words = set()
    for code in LANGUAGES:
        frequencies = spacy_table(f"{code}_lexeme_prob")
        words.update(sorted(filter(str.isalpha, frequencies), key=frequencies.get, reverse=True)[: NEIGHBOURS[code]])
    words = sorted(words)
    short = PCA(COMPONENTS, random_state=0).fit_transform(np.hstack([table.of(words) for table in tables]))
    return dict(zip(words, 1.5 * short, strict=True))


def fit(examples, vector_of, strength=0.5):
    odds, features, is_name, weights = zip(*examples, strict=True)
    counts = Counter(feature for some in features for feature in some)
    sparse_features = DictVectorizer()
    columns = [sparse_features.fit_transform({f: 1 for f in some if counts[f] >= LEAST_COUNT} for some in features)]
    nothing = np.zeros(COMPONENTS)
    for side in SIDES:
        tokens = [next(feature[1:] for feature in some if feature[0] == side) for some in features]
        columns.append(np.array([vector_of.get(token, nothing) for token in tokens]))
    columns.append(ODDS_SCALE * np.array(odds)[:, None])
    model = LogisticRegression(C=strength, max_iter=1000).fit(sparse.hstack(columns).tocsr(), is_name, weights)

    known = sparse_features.get_feature_names_out()
    learned = Counter(dict(zip(known, model.coef_[0], strict=False)))
    by_side = model.coef_[0][len(known) : -1].reshape(len(SIDES), COMPONENTS)
    for side, direction in zip(SIDES, by_side, strict=True):
        for word, vector in vector_of.items():
            if abs(weight := vector @ direction) > LEAST_WEIGHT or side + word in learned:
                learned[side + word] += weight
    learned["bias"] += model.intercept_[0] - np.log(LEAST_PROBABILITY / (1 - LEAST_PROBABILITY))
    return {feature: weight / (ODDS_SCALE * model.coef_[0][-1]) for feature, weight in learned.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    labelled.add_arguments(parser)
    arguments = parser.parse_args()
    examples = [example for row in labelled.read_rows(arguments) for example in examples_in(row)]
    weights = fit(examples, neighbour_vectors([Vectors(arguments.english), Vectors(arguments.german)]))
    write_weights("context", weights)


if __name__ == "__main__":
    main()
