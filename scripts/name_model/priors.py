"""How likely each capitalised word is to be a person's name, before any context is seen.

Small classifiers (probes) guess each word's sort, such as given name or place, from its vector, Brown cluster and
spelling. Boosted trees then weigh those guesses against frequencies and name lists. Each word is scored by models that
never saw its label, so the labelled text is not memorised.
"""

import re
import warnings
import zlib
from collections import Counter, defaultdict

import numpy as np
from name_model.sources import LANGUAGES, frequency, is_capitalised, spacy_table
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier

from coatcheck.detect.names.lexicon import word_list

SORTS = GIVEN, FAMILY, PLACE, BRAND, WORD = range(5)
FOLDS = 4
MOST_SEEDS = 22_000
GERMAN_NOUN = re.compile(r".{4}(ung|ungen|heit|keit|schaft|tion|tät|system|platz|zeit|werk|mittel|recht|gruppe|preis)$")
CAMEL_CASE = re.compile(r"(?!Ma?c|D[aeiu]|L[ae]|Van|Fitz)[A-Z][a-z]{2,}[A-Z][a-z]+$")

warnings.simplefilter("ignore", ConvergenceWarning)


def checksum(word):
    return zlib.crc32(word.encode())


def labelled_words(rows):
    """For each capitalised word, the weight of each label. Repeats within one source count for less."""
    counts = defaultdict(Counter)
    for row in rows:
        for word in re.finditer(r"\w+", row.text):
            if is_capitalised(word[0]) and (label := row.labels[word.start()]) in ("PERSON", "OTHER", None):
                counts[word[0], row.source, row.weight][label] += 1
    weights = defaultdict(Counter)
    for (word, _, weight), labels in counts.items():
        for label, count in labels.items():
            weights[word][label] += weight * count / labels.total() ** 0.6
    return weights


def is_usually_lower_case(word):
    lower = word.lower()
    return any(frequency(code, lower) > max(-16, frequency(code, word) + 0.3) for code in LANGUAGES) and max(
        frequency(code, lower) for code in LANGUAGES
    ) > max(frequency(code, word) for code in ("en", "es"))


def seed_of(word, lists, labels, german):
    """The word's sort if that is beyond doubt, else -1. The probes learn from these words."""
    label = labels.most_common(1)[0][0] if labels else ""
    people = lists.population.get(word, 0)
    if word.lower() in word_list("things") or CAMEL_CASE.match(word):
        return BRAND
    if is_usually_lower_case(word):
        return WORD
    if people > 200_000 or (people and word not in lists.names):
        return PLACE
    if (label is None or GERMAN_NOUN.search(word)) and word not in lists.names:
        return WORD
    if word in lists.local_given or lists.given_rank.get(word, 9999) < 1000:
        return GIVEN
    if word in lists.given or word in lists.given_rank:
        return -1 if word in lists.family or word in lists.family_rank else GIVEN
    if label == "PERSON" or (word in lists.names and people < 20_000 and label is not None):
        return FAMILY
    if label == "OTHER" and word not in lists.names:
        return BRAND
    is_compound = len(word) > 11 and any(
        german.rows.get(word[cut:].capitalize(), 10**6) < 8000 and word[cut:].capitalize() not in lists.names
        for cut in range(4, len(word) - 5)
    )
    return WORD if is_compound else -1


def probe(make_model, features_of, words, seeds, usable):
    """Each word's probability of each sort, or NaN where the probe has nothing to go on."""
    folds = np.array([checksum(word) % FOLDS for word in words])
    shuffled = np.random.default_rng(0).permutation(len(words))
    training = np.concatenate([shuffled[(usable & (seeds == sort))[shuffled]][:MOST_SEEDS] for sort in SORTS])
    result = np.full((len(words), len(SORTS)), np.nan, np.float32)
    features = features_of(words[training])
    for fold in range(FOLDS):
        others = folds[training] != fold
        model = make_model().fit(features[others], seeds[training][others])
        judged = np.flatnonzero(usable & (folds == fold))
        result[judged] = model.predict_proba(features_of(words[judged]))
    return result


def probes(words, seeds, vectors):
    def network():
        return MLPClassifier((48,), alpha=0.03, batch_size=256, learning_rate_init=0.003, max_iter=8, random_state=0)

    results = [
        probe(network, lambda some, v=table: 6 * v.of(some), words, seeds, np.array([w in table.rows for w in words]))
        for table in vectors
    ]
    for code in LANGUAGES:
        cluster_of = spacy_table(f"{code}_lexeme_cluster")
        clusters = HashingVectorizer(analyzer=lambda w, c=cluster_of: [str(c[w])], alternate_sign=False)
        usable = np.array([bool(cluster_of.get(word)) for word in words])
        results.append(
            probe(lambda: MultinomialNB(alpha=0.3, fit_prior=False), clusters.transform, words, seeds, usable)
        )
    spelling = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), lowercase=False, alternate_sign=False)
    everything = np.ones(len(words), bool)
    results.append(probe(lambda: MultinomialNB(alpha=0.03), spelling.transform, words, seeds, everything))
    return results


def facts_about(word, lists, vectors):
    capitalised = [frequency(code, word) for code in LANGUAGES]
    lower = [frequency(code, word.lower()) for code in LANGUAGES]
    return [
        *capitalised,
        *(one - other for one, other in zip(capitalised, lower, strict=True)),
        max(lower),
        max(capitalised) - max(lower),
        capitalised[1] - capitalised[0],
        *(table.rows.get(word, 10**6) for table in vectors),
        lists.given_rank.get(word, 10**5),
        lists.family_rank.get(word, 10**6),
        (word in lists.given) + (word in lists.local_given),
        (word in lists.family) + (word in lists.local_family),
        word.endswith("s") and word[:-1] in lists.names,
        lists.population.get(word, 0),
        len(word),
    ]


def mean_of(results, weights):
    stacked, weights = np.stack(results), np.array(weights)[:, None, None]
    return np.nansum(stacked * weights, axis=0) / (~np.isnan(stacked) * weights).sum(axis=0)


def evidence(words, lists, vectors, labels):
    """For each word: the probes' mean probability of each sort, and the features for the trees."""
    seeds = np.array([seed_of(word, lists, labels.get(word), vectors[1]) for word in words])
    results = probes(words, seeds, vectors)
    sorts = mean_of(results, [2, 4, 0.5, 1, 1, 0.5])
    columns = [np.c_[r[:, GIVEN] + r[:, FAMILY], r[:, [GIVEN, PLACE, BRAND, WORD]]] for r in (sorts, *results)]
    facts = np.array([facts_about(word, lists, vectors) for word in words], np.float32)
    return sorts, np.hstack([*columns, facts])


def log_odds(words, features, labels):
    """The log odds that each word is a person's name where it stands capitalised."""
    folds = np.array([checksum(word) % FOLDS for word in words])
    examples = [
        (index, label == "PERSON", weight)
        for index, word in enumerate(words)
        for label, weight in labels.get(word, {}).items()
    ]
    training, is_person, weights = map(np.array, zip(*examples, strict=True))
    rising = dict.fromkeys(range(0, 7 * len(SORTS), len(SORTS)), 1)
    odds = np.zeros(len(words))
    for fold in range(FOLDS):
        others = folds[training] != fold
        trees = HistGradientBoostingClassifier(
            learning_rate=0.04,
            max_iter=220,
            max_leaf_nodes=10,
            min_samples_leaf=30,
            l2_regularization=5,
            max_features=0.25,
            monotonic_cst=[rising.get(column, 0) for column in range(features.shape[1])],
            early_stopping=False,
            random_state=0,
        ).fit(features[training[others]], is_person[others], weights[others])
        odds[folds == fold] = trees.decision_function(features[folds == fold])
    return odds
