"""Build the lexicon of capitalised words in src/coatcheck/detect/data/. Run train_name_score.py afterwards.

docs/accuracy.md has the command, the packages that it needs, and the sources' licences.
"""

import argparse
import math
from bisect import bisect
from collections import defaultdict

import numpy as np
from name_model import labelled, priors
from name_model.priors import FAMILY, GIVEN, PLACE, WORD
from name_model.shipping import write_groups, write_lines, write_weights
from name_model.sources import LANGUAGES, Lists, Vectors, frequency, is_capitalised, spacy_table
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge

from coatcheck.detect.names.lexicon import NO_CHANCE, SHORTEST_NOUN, Kind, spelling_features

SORT_NAMES = ("given", "family", "place", "brand", "word")
MOST_WORDS = 290_000
BANDS = (2_000, 10_000, 50_000)
"""The lexicon is written in bands of falling frequency."""
MOST_DISTINCT_NAMES = 5_000
BEYOND_LATIN = "\u0250"
COMMON = -14.0
RARE = -15.5


def listed_words(lists, vectors):
    words = lists.names | lists.population.keys() | vectors[0].rows.keys() | vectors[1].rows.keys()
    for code in LANGUAGES:
        words |= {w[0].upper() + w[1:] for w, f in spacy_table(f"{code}_lexeme_prob").items() if w and f > -16.5}
    return set(filter(is_capitalised, words))


def as_written(word):
    """Its highest frequency in any language, with its capital."""
    return max(frequency(code, word) for code in LANGUAGES)


def in_lower_case(word):
    """Its highest frequency in a language that mostly writes it in lower case."""
    lower = word.lower()
    return max((frequency(c, lower) for c in LANGUAGES if frequency(c, lower) > frequency(c, word) - 0.3), default=-30)


def importance(word, lists, german):
    """Roughly how often a request will hold the word."""
    by_rank = -3.0 - math.log(german.rows.get(word, 10**9) + 1)
    as_name = RARE if word in lists.given or word in lists.family or word in lists.given_rank else -30
    return max(as_written(word), in_lower_case(word) - 1, by_rank, as_name, frequency("en", word) + 2.5)


def kind_for(word, odds, sorts, lists):
    named = sorts[GIVEN] + sorts[FAMILY]
    is_usual_given = word in lists.local_given or lists.given_rank.get(word, 10**6) < 600
    is_usual_name = is_usual_given or word in lists.local_family or lists.family_rank.get(word, 10**6) < 5000
    is_given = sorts[GIVEN] > sorts[FAMILY] or (is_usual_given and sorts[GIVEN] > 0.25)
    is_everyday = (
        in_lower_case(word) > max(COMMON, as_written(word) - 2)
        or (sorts[WORD] > 0.25 and as_written(word) > -12)
        or (sorts[PLACE] > 0.4 and as_written(word) > COMMON)
    )
    if word >= BEYOND_LATIN:
        return Kind.GIVEN if word in lists.given else Kind.FAMILY
    is_plainly_a_name = odds >= (0.75 if not (is_usual_name or is_given) else 0.25 if as_written(word) > -11 else -0.5)
    if is_plainly_a_name and not is_everyday:
        return Kind.GIVEN if is_given else Kind.FAMILY
    if not is_everyday and odds >= (-1.5 if as_written(word) > RARE else -2.5):
        return Kind.UNKNOWN
    if is_given and odds >= (-4 if is_usual_given else -2) and named > 0.25:
        return Kind.GIVEN_OR_ORDINARY
    if odds >= (-4.25 if is_usual_name or sorts.argmax() == FAMILY else -2.5 if is_everyday else -3.25):
        return Kind.FAMILY_OR_ORDINARY
    return Kind.ORDINARY


def is_distinct(word, odds, kind, lists):
    """Whether it is a name even in lower case: listed as one, and in every language written with a capital."""
    lower = word.lower()
    is_listed = word in lists.given or word in lists.given_rank or frequency("en", word) > -13.5
    return (
        kind >= Kind.FAMILY
        and odds >= 0.5
        and is_listed
        and 2 < len(word) < 13
        and max(word) < "\xff"
        and all(frequency(code, lower) < max(-16.5, frequency(code, word) - 0.8) for code in LANGUAGES)
    )


def noun_endings(words, odds, names):
    """Endings that no listed name and hardly any likely name has. They mark unlisted German compounds."""
    odds_by_ending = defaultdict(list)
    for word, word_odds in zip(words, odds, strict=True):
        if len(word) >= SHORTEST_NOUN:
            for length in (4, 5, 6):
                odds_by_ending[word[-length:]].append(0 if word in names and word_odds > -2 else word_odds)
    endings = {
        ending
        for ending, some in odds_by_ending.items()
        if len(some) >= 8 and np.median(some) < -4.5 and np.mean(np.array(some) > -1.5) < 0.01
    }
    return {ending for ending in endings if ending[1:] not in endings and ending[2:] not in endings}


def spelling_weights(words, odds):
    """Learns from the rarest listed words how to guess an unlisted word's odds from its spelling."""
    counter = CountVectorizer(analyzer=spelling_features, min_df=15)
    model = Ridge(alpha=10, fit_intercept=False, solver="sparse_cg").fit(counter.fit_transform(words), odds)
    return dict(zip(counter.get_feature_names_out(), model.coef_.round(1), strict=True))


def write_all(words, odds, sorts, listed, lists, german):
    number = {word: at for at, word in enumerate(words)}
    # Places that are in no text would teach the spelling that strange words are no names.
    seen = [w for w in sorted(listed) if w in lists.names or w in german.rows or as_written(w) > -20]
    seen = [word for word in seen if word < BEYOND_LATIN or word in lists.names]
    endings = noun_endings(seen, odds[[number[word] for word in seen]], lists.names)
    write_lines("noun_endings", sorted(endings))
    nouns = {word for word in seen if len(word) >= SHORTEST_NOUN and endings & {word[-4:], word[-5:], word[-6:]}}
    # A noun that its ending gives away needs an entry only for speed, and a name with such an ending always does.
    bonus = {word: -3 if odds[number[word]] < -2.5 else 10 for word in nouns}
    seen.sort(key=lambda word: -importance(word, lists, german) - bonus.get(word, 0))
    headings, distinct = {}, []
    for rank, word in enumerate(seen[:MOST_WORDS]):
        at = number[word]
        kind = kind_for(word, odds[at], sorts[at], lists)
        if word >= BEYOND_LATIN:
            odds[at] = 1
        rounded = NO_CHANCE if odds[at] < -4.25 else round(2 * odds[at]) / 2
        headings[word] = f"{bisect(BANDS, rank)} {kind.name} {rounded} {SORT_NAMES[sorts[at].argmax()]}"
        if is_distinct(word, odds[at], kind, lists):
            distinct.append(word)
    write_groups("lexicon", headings)
    write_lines("distinct_names", sorted(distinct[:MOST_DISTINCT_NAMES]))
    rare = [word for word in seen[MOST_WORDS * 3 // 4 :] if word not in nouns]
    write_weights("spelling", spelling_weights(rare, odds[[number[word] for word in rare]]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    labelled.add_arguments(parser)
    arguments = parser.parse_args()
    labels = priors.labelled_words(labelled.read_rows(arguments))
    lists, vectors = Lists(), [Vectors(arguments.english), Vectors(arguments.german)]
    listed = listed_words(lists, vectors)
    words = np.array(sorted(listed | labels.keys()), object)
    sorts, features = priors.evidence(words, lists, vectors, labels)
    write_all(words, priors.log_odds(words, features, labels), sorts, listed, lists, vectors[1])


if __name__ == "__main__":
    main()
