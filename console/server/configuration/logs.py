"""Log lines on standard error: plain for a terminal, or one JSON object each for a collector."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class JsonFormatter(logging.Formatter):
    """Plain values passed as `extra`, such as `call_id`, become fields."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": record.processName,
            "logger": record.name,
            "message": record.getMessage(),
        }
        extra = {k: v for k, v in vars(record).items() if k not in _STANDARD and isinstance(v, str | int | float)}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(extra | line, ensure_ascii=False)


def configuration(style: str, level: str) -> dict[str, Any]:
    ours = {"level": level.upper()}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "text": {"format": "%(asctime)s %(levelname)s %(processName)s: %(message)s"},
            "json": {"()": JsonFormatter},
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": style}},
        # Libraries stay at warnings: below that, some of them write out URLs and headers.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "error" else "WARNING"},
        "loggers": {
            "console": ours,
            "agents_app": ours,
            "skills_app": ours,
            "django": {"handlers": [], "level": "WARNING"},
            "django.request": {"level": "ERROR"},  # leaves out 4xx answers, which are the client's mistakes
            "psycopg.pool": {"level": "ERROR"},  # it warns at every attempt while Postgres is down
        },
    }
