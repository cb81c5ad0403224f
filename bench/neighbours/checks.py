"""Small requests that are costly to check."""

import time

from bench.neighbours.measuring import case, told
from tests.harness import heavy_inputs as heavy
from tests.harness.clients import expect


@case
def nothing(neighbour):
    return lambda: time.sleep(2) or "(the bystander alone)"


@case
def filter_tree(neighbour):
    skill = neighbour.skill(parameters=heavy.FILTER_TREE)
    return lambda: neighbour.batch(skill, [heavy.filter_tree(depth, "wrong") for depth in (2, 8, 10, 25)])


@case
def doubling_schema(neighbour):
    definition = {"name": "doubling", "description": "Cannot be checked.", "parameters": heavy.DOUBLING}

    def act():
        added = neighbour.agent.post("/conversations/c/skills", json=definition)
        return neighbour.call("doubling", {"x": "a"}, conversation="c") if added.is_success else told(added)

    return act


@case
def long_message(neighbour):
    skill, message = neighbour.skill(parameters=heavy.ITEMS, sensitive=["name"]), 'token: "item 0", ' * 15_000
    return lambda: neighbour.batch(skill, [heavy.items(1)] * 128, message=message, user="u")


@case
def quadratic_rule(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, rules=[heavy.UNIQUE_IDS])
    return lambda: neighbour.batch(skill, [heavy.items(4000)] * 8)


@case
def slow_pattern(neighbour):
    skill = neighbour.skill(parameters=heavy.SLOW_PATTERN)
    return lambda: neighbour.batch(skill, [heavy.SLOW_TEXT] * 8)


@case
def held_contexts(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, kind="action")

    def hold(size):
        return neighbour.batch(skill, [heavy.items(n % 2) for n in range(128)], context={"notes": "n" * size})

    return lambda: f"1 MB: {hold(2**20)}; 60 KB: {hold(60_000)}"


@case
def temporary_skills(neighbour):
    def act():
        for number in range(60):
            expect(neighbour.agent.post(f"/conversations/{number}/skills", json=heavy.wide_skill(f"s{number}")), 201)
            got = neighbour.call(f"s{number}", {}, conversation=str(number))
        return got

    return act
