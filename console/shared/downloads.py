"""The headers for serving a file from a call's result. Another system wrote it, so a browser must never run it."""

from django.utils.http import content_disposition_header


def download_headers(name: str, *, inline: bool = False) -> dict[str, str]:
    return {
        "Content-Disposition": content_disposition_header(not inline, name) or "attachment",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
