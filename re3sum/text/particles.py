"""Korean particles, which are written as part of the word before them."""

# The form after a final consonant -> the form after a vowel. 도 and 만 are left out, as they end many names.
_ALTERNATING = {"은": "는", "이": "가", "을": "를", "과": "와", "으로": "로"}
_INVARIANT = ("에서는", "에서", "에게", "에는", "부터", "까지", "에", "의", "서")
_PARTICLES = sorted((*_INVARIANT, *_ALTERNATING, *_ALTERNATING.values()), key=len, reverse=True)
_CONSONANT_FORMS = {vowel_form: form for form, vowel_form in _ALTERNATING.items()}
_FIRST_SYLLABLE, _LAST_SYLLABLE = "가", "힣"
_FINAL_COUNT, _FINAL_RIEUL = 28, 8  # Unicode orders syllables by final consonant; 0 is none.
_MIN_BASE_LENGTH = 2


def split_particle(word: str) -> tuple[str, str]:
    """The base of `word` and its particle, which is empty if it has none. 이 and 가 are both given as 이."""
    for particle in _PARTICLES if _FIRST_SYLLABLE <= word[-1:] <= _LAST_SYLLABLE else ():
        base = word.removesuffix(particle)
        if _MIN_BASE_LENGTH <= len(base) < len(word):
            canonical = _CONSONANT_FORMS.get(particle, particle)
            if _get_final(base) is None or attach_particle(base, canonical) == word:
                return base, canonical
    return word, ""


def attach_particle(base: str, particle: str) -> str | None:
    """`base` with the form of `particle` that agrees with it. None if `base` does not end in Hangul."""
    if particle not in _ALTERNATING:
        return base + particle
    final = _get_final(base)
    if final is None:
        return None
    takes_vowel_form = final == 0 or (final == _FINAL_RIEUL and particle == "으로")
    return base + (_ALTERNATING[particle] if takes_vowel_form else particle)


def _get_final(base: str) -> int | None:
    """The index of the last syllable's final consonant. None if `base` does not end in Hangul."""
    is_hangul = _FIRST_SYLLABLE <= base[-1] <= _LAST_SYLLABLE
    return (ord(base[-1]) - ord(_FIRST_SYLLABLE)) % _FINAL_COUNT if is_hangul else None
