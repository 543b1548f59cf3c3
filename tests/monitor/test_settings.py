import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prequent.engine.settings import Settings
from prequent.errors import UsageError
from prequent.expansion.formula import parse_formula


def spelled_from(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=7).map("".join)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--lower", "nan"], "The lower bound is nan"),
        (["--upper", "-inf"], "The upper bound is -inf"),
        (["--memory", "-1"], "The setting memory cannot be -1.0. Expected a number > 0"),
        (["--release", "9" * 18], "The setting release cannot be"),
        (["--spread", "9" * 400], "is not a spread"),
        (["--false-alarms", "1 in " + "9" * 5000], "is not a rate of false alarms"),
        (["--order", "low,high,low"], "has a blank or a repeat"),
        (["--order", "low,,high"], "has a blank or a repeat"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_setting_that_means_nothing_is_refused(prequent, words, message):
    assert message in prequent("targets", "set", "sales", *words, status=2).stderr


@settings(max_examples=200)
@given(
    st.sampled_from(Settings.__struct_fields__),
    spelled_from(*"10-.5%e wdy²", "1 in ", "9" * 400, "nan", "first"),
)
def test_any_text_is_a_usable_setting_or_is_refused(name, text):
    try:
        parsed = Settings.parse({name: text})
    except UsageError:
        return
    assert 0 < parsed.false_alarm_rate <= 0.5
    assert float((parsed.spread or "0").removesuffix("%")) < float("inf")


@settings(max_examples=200)
@given(spelled_from(*"ab+*:()^2, `²", "log(", "lag(", "season(", "a + ", "log(b)", "a * b"))
def test_any_formula_is_refused_or_reads_back_as_itself(text):
    try:
        terms = parse_formula(f"y ~ {text}", lambda name: name if name.isalpha() else "c").terms
    except UsageError:
        return
    assert parse_formula(f"y ~ {' + '.join(map(str, terms))}", str).terms == terms


def test_priors_that_will_not_be_used_as_given_are_pointed_out(monitor):
    names = ["Base", "Boom", "Crash"]
    table = pl.DataFrame({"scenario": names, "mean": [1, 2, 3], "sd": 1})
    monitor.ingest_forecasts(table, model="m", target="loss", origin="2026", time="2027")
    assert "Did you mean 'Base'?" in monitor.set_scenario("base", prior=0.8)[0]
    assert monitor.set_scenario("Base", prior=0.8) == []
    (note,) = monitor.set_scenario("Crash", prior=0.4)
    assert "sum to 1.2, which leaves nothing for Boom" in note
    assert monitor.scenarios()["prior"].tolist() == pytest.approx([8 / 18, 6 / 18, 4 / 18])
    assert "sum to 1.3, so" in monitor.set_scenario("Boom", prior=0.1)[0]
    assert monitor.set_scenario("Crash", prior=0.1) == []
