"""Measures routing through the HTTP API: its latency, and its recall against plain BM25 and plain embeddings.

It also measures how much recall a skill without examples loses when other skills have them.

`--data` is the folder of public routing sets. A full run embeds some 20,000 texts and takes about ten minutes.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from agents_app.routing.index.documents import document_of
from agents_app.routing.index.encoder import Encoder
from agents_app.routing.index.keywords import Keywords
from agents_app.routing.index.passages import Passage
from skills_app.core.definition.fields import parse_definition
from tests.harness.clients import expect
from tests.harness.server import ROOT, Server
from tests.harness.waiting import wait_until

SETS = {
    "toole": ("toole", "skills.json"),
    "bfcl": ("bfcl", "skills.json"),
    "Chinese": ("hammer-zh", "skills.json"),
    "Chinese to English": ("hammer-zh", "skills.en.json"),
}

# All skills are added in one transaction, since importing is measured elsewhere.
ADD_SKILLS = """
from skills_app.accounts.actor import COMMAND_LINE
import json
from agents_app.releases import creating
from skills_app.changes.transaction import change
from skills_app.core.definition.fields import parse_definition
from skills_app.skills.drafts import Draft
with change(COMMAND_LINE) as edit, open({path!r}) as file:
    creating.add_skills(edit, [creating.NewSkill(Draft(parse_definition(one)), [{agent!r}]) for one in json.load(file)])
"""
SET_EXAMPLES = """
from skills_app.accounts.actor import COMMAND_LINE
import json
from agents_app.releases import publishing
from skills_app.changes.transaction import change
from skills_app.core.definition.fields import parse_definition
from skills_app.models import Skill
from skills_app.skills.drafts import Draft
from skills_app.skills.editing import add_version
with change(COMMAND_LINE) as edit, open({path!r}) as file:
    examples = json.load(file)
    for skill in Skill.objects.select_related("live", "shown"):
        if skill.live.definition.examples != (wanted := examples.get(skill.name, [])):
            draft = Draft(parse_definition(skill.live.definition.authored() | dict(examples=wanted)))
            publishing.make_live(edit, skill, add_version(edit, skill, draft))
"""


def read_set(data, name, most):
    folder, file = SETS[name]
    skills = [tool["function"] for tool in json.loads((data / folder / file).read_bytes())]
    history, dev = (
        [(row["query"], row["skills"][0]) for row in map(json.loads, (data / folder / split).read_bytes().splitlines())]
        for split in ("history.jsonl", "dev.jsonl")
    )
    return skills, history, dev[:most]


def run_with(server, script, value, **names):
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(value, file)
        file.flush()
        server.python(script.format(path=file.name, **names))


def select(agent, message):
    return expect(agent.post("/tools/select", json={"message": message, "limit": 20}))


def until_hybrid(server, agent):
    agent.call("no_such_skill")  # After a call, this connection's worker has every change.

    def hybrid():
        assert not (error := expect(server.api.get("/routing"))["error"]), error
        return select(agent, "hello")["ranker"] == "hybrid"

    wait_until(hybrid, timeout=3600, interval=1)


def served_ranks(server, agent, dev):
    """The place of each message's skill in the answer, from 0; 20 when it is missing."""
    until_hybrid(server, agent)
    ranks = []
    for message, skill in dev:
        answer = select(agent, message)
        assert answer["ranker"] == "hybrid"
        names = [tool["function"]["name"] for tool in answer["tools"]]
        ranks.append(names.index(skill) if skill in names else 20)
    return np.array(ranks)


def plain_ranks(skills, dev, encoder):
    """BM25 alone and the cosine alone, over the same text and with the same model."""
    texts = [document_of(parse_definition(skill)).whole for skill in skills]
    keywords = Keywords([Passage(text).terms for text in texts])
    vectors = np.array([encoder.encode(text) for text in texts])
    rows = {skill["name"]: row for row, skill in enumerate(skills)}
    ranks = []
    for message, skill in dev:
        terms = np.unique(Passage(message).terms)
        both = keywords.search(terms, np.ones(len(terms))), vectors @ encoder.encode(message)
        ranks.append([np.argsort(-scores, kind="stable").tolist().index(rows[skill]) for scores in both])
    return np.array(ranks).T


def recall(ranks, k=5):
    return 100 * np.mean(ranks < k)


def measure_recall(skills, history, dev, model):
    examples = defaultdict(list)
    for message, skill in history:
        examples[skill].append(message)
    with Server(EMBEDDINGS=model) as server:
        agent = server.api.make_agent()
        run_with(server, ADD_SKILLS, skills, agent=agent.name)
        cold = served_ranks(server, agent, dev)
        # Each half of the skills gets its examples in turn, and the other half's messages are measured.
        starved = cold.copy()
        for half in (0, 1):
            given = {skill["name"] for skill in skills[half::2]}
            run_with(server, SET_EXAMPLES, {name: examples[name] for name in given})
            others = [at for at, (_, skill) in enumerate(dev) if skill not in given]
            starved[others] = served_ranks(server, agent, [dev[at] for at in others])
        run_with(server, SET_EXAMPLES, examples)
        warm = served_ranks(server, agent, dev)
        model = expect(server.api.get("/routing"))["model"]
    keyword, meaning = plain_ranks(skills, dev, Encoder(model))
    return {
        "Plain BM25, @5": f"{recall(keyword):.1f}",
        "Plain embeddings, @5": f"{recall(meaning):.1f}",
        "Cold, @5": f"{recall(cold):.1f}",
        "With examples, @5": f"{recall(warm):.1f}",
        "With examples, @20": f"{recall(warm, 20):.1f}",
        "Change @5 for skills without examples": f"{recall(starved) - recall(cold):+.1f}",
    }


def measure_latency(sets, size, model):
    """The sets' skills and examples are repeated under new names until there are enough."""
    pool = [
        skill | {"examples": [message for message, name in history if name == skill["name"]]}
        for skills, history, _ in sets
        for skill in skills
    ]
    pool = [pool[at] for at in np.random.default_rng(0).permutation(len(pool))]
    skills = [(one := pool[at % len(pool)]) | {"name": f"{one['name'][:56]}_{at}"} for at in range(size)]
    with Server(EMBEDDINGS=model) as server:
        agent = server.api.make_agent()
        run_with(server, ADD_SKILLS, skills, agent=agent.name)
        until_hybrid(server, agent)
        times = []
        for message in (message for _, _, dev in sets for message, _ in dev[:150]):
            started = time.perf_counter()
            answer = select(agent, message)
            times.append(1000 * (time.perf_counter() - started))
            assert (answer["ranker"], len(answer["tools"])) == ("hybrid", min(size, 20))
    return statistics.median(times), statistics.quantiles(times, n=20)[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/routing")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--messages", type=int, help="of each set; all by default")
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 10_000], help="skills, for latency")
    parser.add_argument("--only", choices=["recall", "latency"])
    parser.add_argument("--model", default="", help="a name or a folder; the server's default if left out")
    options = parser.parse_args()
    sets = [read_set(options.data, name, options.messages) for name in options.sets]
    if options.only != "latency":
        columns = [measure_recall(*one, options.model) for one in sets]
        print(f"| Recall, % | {' | '.join(options.sets)} |\n|---|{'---:|' * len(sets)}")
        for row in columns[0]:
            print(f"| {row} | {' | '.join(column[row] for column in columns)} |", flush=True)
    if options.only != "recall":
        print("\n| Skills | Median select, ms | p95, ms |\n|---:|---:|---:|")
        for size in options.sizes:
            print("| {:,} | {:.1f} | {:.1f} |".format(size, *measure_latency(sets, size, options.model)), flush=True)


if __name__ == "__main__":
    main()
