"""The terms that both BM25 engines index."""

from re3sum.text.terms import split_plain_words, stem_word

# Lucene's English list.
_STOP_LIST = """a an and are as at be but by for if in into is it no not of on or such that the their then
there these they this to was will with"""
STOP_WORDS = frozenset(_STOP_LIST.split())


def split_search_words(chunk: str) -> list[str]:
    """Return the unstemmed words. Stop words are removed before stemming, so that "willing" stays."""
    return [word for word in split_plain_words(chunk) if word not in STOP_WORDS]


def extract_search_terms(chunk: str) -> list[str]:
    return [stem_word(word) for word in split_search_words(chunk)]
