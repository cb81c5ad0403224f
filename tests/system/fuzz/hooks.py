"""Loaded by Schemathesis: sends each API its credential, and steers requests towards things that exist."""

import json
import os
import zlib

import schemathesis

STORE = json.loads(os.environ["FUZZ_STORE"])


def keep_local(value):
    """Every URL becomes the mock's, so that testing a connection or a webhook reaches nothing else."""
    for key in value if isinstance(value, dict) else ():
        if str(key).endswith("url") and isinstance(value[key], str):
            value[key] = STORE["mock"]
        keep_local(value[key])


@schemathesis.hook
def before_call(context, case, kwargs):
    runtime = case.path.startswith("/runtime")
    case.headers = {**(case.headers or {}), "Authorization": f"Bearer {STORE['key' if runtime else 'token']}"}
    keep_local(case.body)
    parameters, choice = (
        case.path_parameters or {},
        zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode()),
    )
    if parameters.get("token_id") == 1:  # the run's own
        parameters["token_id"] = 0
    # Random names would only ever meet 404.
    if choice % 4 and case.method != "DELETE":
        known = {"name": "fuzzed", "number": 2, "call_id": STORE["calls"][choice % len(STORE["calls"])]}
        parameters.update({name: known[name] for name in parameters.keys() & known.keys()})
        if isinstance(case.body, dict):
            known = {"skill": "called" if runtime else "fuzzed", "skills": ["fuzzed"], "version": 2}
            known |= {} if parameters and not runtime else {"name": f"n{choice}"}
            case.body.update({name: known[name] for name in case.body.keys() & known.keys()})
