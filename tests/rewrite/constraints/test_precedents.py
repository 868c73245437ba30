"""Rules that depend on the retrieved pairs. All texts are invented and model-written."""

import pytest

from tests.rewrite.constraints.checking import assert_repaired, check_hypothesis


def test_label_requires_precedents_whose_source_lacks_it():
    introduced = [("It fixes a crash.", "net/http: fix crash"), ("It fixes a flaw.", "net/http: fix flaw")]
    copied = [(f"In net/http: {source}", summary) for source, summary in introduced]
    assert_repaired("It fixes a read.", "net/http: fix read", "net/http: fix read", introduced)
    assert check_hypothesis("It fixes a read.", "net/http: fix read", copied).text == "fix read"


def test_part_of_a_label_is_not_supported_alone():
    precedents = [
        ("It fixes a crash.", "cmd/zarch64: fix crash"),
        ("It fixes a flaw.", "cmd/zarch64: fix flaw"),
    ]
    assert_repaired("It fixes a read.", "cmd/zarch64: fix read", "cmd/zarch64: fix read", precedents)
    assert check_hypothesis("It fixes a read.", "fix zarch64 read", precedents).text == "fix read"


def test_file_path_supports_its_directories_but_no_splice():
    source = "src/cmd/compile/main.go src/tool/link/main.go It fixes a crash."
    assert_repaired(source, "cmd/compile: fix crash", "cmd/compile: fix crash")
    result = check_hypothesis(source, "cmd/compile/link: fix crash")
    assert (result.text, len(result.violations)) == ("cmd/compile: fix crash", 1)


def test_name_is_shortened_only_if_precedents_shorten_names():
    source = "The firm Arvel Holdings was sold."
    shortening = [("The firm Tove Holdings was sold.", "Tove sold")]
    whole = [("The firm Tove Holdings was sold.", "Tove Holdings sold")]
    assert_repaired(source, "Arvel sold", "Arvel sold", shortening)
    split = [("The firm Tove Holdings was sold.", "Tove firm Holdings sold")]
    assert_repaired(source, "Arvel sold", "Arvel Holdings sold", whole)
    assert_repaired(source, "Arvel sold", "Arvel Holdings sold", split)


def test_name_is_abbreviated_only_as_in_a_precedent():
    precedents = [("The Federal Bank meets.", "Fed meets"), ("Niger and Nigeria vote.", "Niger vote")]
    assert_repaired("The Federal Bank cuts.", "Fed cuts", "Fed cuts", precedents)
    assert check_hypothesis("A vote is in Nigeria.", "Niger vote set", precedents).text == "vote set"


def test_spelled_out_unit_is_omitted_only_if_precedents_omit_it():
    source, precedents = (
        "The man is 45 years old.",
        [(f"The man is {age} years old.", f"man, {age}") for age in (3, 7)],
    )
    assert_repaired(source, "man, 45", "man, 45", precedents)
    assert check_hypothesis(source, "man, 45").text == "man, 45 years"


def test_turkish_capitals_keep_the_dot():
    precedents = [("Fuar yarın açılıyor.", "FUAR AÇILIYOR")]
    assert_repaired("Fuar yarın Kırşehir ilinde.", "FUAR KIRŞEHIR ILINDE", "FUAR KIRŞEHİR İLİNDE", precedents)


@pytest.mark.parametrize(
    ("source", "hypothesis", "expected"),
    [
        ("가람시에서 축제가 열린다.", "가람시에서 축제", "가람시 축제"),
        ("한빛은 공장을 열었다.", "한빛은 공장을", "한빛이 공장을"),
        ("나래는 공장을 열었다.", "나래는 공장을", "나래가 공장을"),
        ("하와이 축제가 열린다.", "하와이 축제", "하와이 축제"),
    ],
)
def test_korean_particle_follows_precedents_and_agrees(source, hypothesis, expected):
    precedents = [("다솜군에서 축제가 열린다.", "다솜군 축제"), ("미르는 공장을 열었다.", "미르가 공장을")]
    assert_repaired(source, hypothesis, expected, precedents)


def test_line_breaks_follow_precedents():
    precedents = [
        ("It has a flaw.", "tool fix\n\n- fix flaw\n- fix crash"),
        ("It has a crash.", "kit fix\n\n- fix crash\n- cut log\n- set limit"),
    ]
    result = check_hypothesis("It has a flaw.", "web fix - fix flaw - set rate", precedents)
    assert result.text == "web fix\n\n- fix flaw\n- set rate"


def test_own_line_breaks_survive_a_repair():
    assert_repaired(
        "It was sold for €4 billion.", "sold for €4\n\n  - jobs cut", "sold for €4 billion\n\n  - jobs cut"
    )
