from tests.harness.long_calls import look_up, make_job

__all__ = ["look_up", "make_job"]
