"""The precheck's validator beside the pure-Python jsonschema package, both compiled beforehand."""

import timeit
from functools import partial

from jsonschema import Draft202012Validator

from bench.catalogue import ARGUMENTS, PARAMETERS
from skills_app.core.schema.validator import Validator


def best_ms(work):
    timer = timeit.Timer(work)
    times, _ = timer.autorange()
    return f"{min(timer.repeat(3, times)) / times * 1000:.3f}"


def main():
    rows = {"type": "array", "items": PARAMETERS}
    print("| ms | Ours | jsonschema |\n|---|--:|--:|")
    for name, schema, value in [("Three arguments", PARAMETERS, ARGUMENTS), ("1 MB", rows, [ARGUMENTS] * 20_000)]:
        ours, theirs = Validator(schema).accepts, Draft202012Validator(schema).is_valid
        print(f"| {name} | {best_ms(partial(ours, value))} | {best_ms(partial(theirs, value))} |")


if __name__ == "__main__":
    main()
