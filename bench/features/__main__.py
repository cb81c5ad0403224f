import argparse

from bench import features
from bench.features import (
    alerts,
    audit,
    evaluations,
    folders,
    groups,
    held,
    log,
    long_calls,
    models,
    picks,
    releases,
    review,
    sources,
    tracing,
    uploads,
    users,
)
from bench.features.store import Store
from tests.harness.collector import Collector
from tests.harness.downstream import Downstream
from tests.harness.model import Model
from tests.harness.server import Server

# Each feature's small size. The log and review come first, since their size is that of the whole store.
# Tracing comes last, since it stays on.
SIZES = {
    log.call_log: 2000,
    review.review: 500,
    users.acting_as_the_user: 10,
    users.signing_in: 3,
    held.held_calls: 30,
    held.held_over_mcp: 30,
    held.held_in_chat: 30,
    held.upstream_questions: 5,
    releases.rescue: 50,
    releases.replay: 5,
    alerts.failing_skills: 10,
    alerts.unknown_actions: 10,
    picks.picks: 50,
    picks.picks_after_releases: 50,
    evaluations.improve: 10,
    evaluations.test_cases: 100,
    groups.group_grants: 100,
    uploads.uploads: 400,
    long_calls.long_calls: 5,
    long_calls.cancelling: 9,
    long_calls.progress: 10,
    folders.skill_folders: 100,
    sources.servers_file: 20,
    sources.split_openapi: 100,
    sources.drift: 100,
    audit.audit_log: 20_000,
    models.responses_api: 10,
    tracing.tracing_off: 3,
    tracing.tracing_on: 3,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.features", description=features.__doc__)
    parser.add_argument("--only", nargs="+", choices=[feature.__name__ for feature in SIZES])
    only = parser.parse_args().only
    with Server() as server, Downstream() as system, Model() as model, Collector() as collector:
        store = Store(server, system, model, collector)
        print("| Milliseconds | Size | Small | Ten times |\n|---|---|--:|--:|")
        for feature, size in SIZES.items():
            if not only or feature.__name__ in only:
                small, large = dict(feature(store, size)), dict(feature(store, 10 * size))
                sizes = f"{size:,} and {10 * size:,} {feature.__doc__}"
                for label in small:
                    print(f"| {label} | {sizes} | {small[label]:,.1f} | {large[label]:,.1f} |", flush=True)
                    sizes = ""


if __name__ == "__main__":
    main()
