import json
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from skills_app.core.calls.bucketing import bucket


def percentage_cases(folder):
    """Each case that one percentage strategy decides from an id, as (group, id, percent, expected)."""
    for file in sorted(folder.glob("*.json")):
        suite = json.loads(file.read_text())
        features = {feature["name"]: feature for feature in suite["state"]["features"]}
        for case in suite.get("tests", []):
            strategy, *others = features[case["toggleName"]]["strategies"]
            settings, context = strategy["parameters"], case["context"] | case["context"].get("properties", {})
            sticks_to = settings.get("stickiness", "userId")
            names = ("userId", "sessionId") if sticks_to == "default" else (sticks_to,)
            subject = next((context[name] for name in names if name in context), None)
            if subject and not others:
                percent = int(settings.get("rollout", settings.get("percentage")))
                yield settings["groupId"], subject, percent, case["expectedResult"]


def test_buckets_agree_with_unleash(shared_data):
    cases = list(percentage_cases(shared_data / "unleash-rollout"))
    assert len(cases) >= 10
    assert [case for case in cases if (bucket(case[0], case[1]) <= case[2]) != case[3]] == []


@given(st.text(st.characters()), st.text(st.characters()))
def test_any_subject_has_a_bucket(skill, subject):
    assert 1 <= bucket(skill, subject) <= 100


def test_buckets_are_even_and_independent_between_skills():
    users = [f"user-{number}" for number in range(20_000)]
    sizes = Counter(bucket("a", user) for user in users).values()
    assert 150 < min(sizes) <= max(sizes) < 260
    assert 150 < sum(bucket("a", user) <= 10 and bucket("b", user) <= 10 for user in users) < 260
