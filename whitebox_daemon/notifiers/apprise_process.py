"""The child process that calls Apprise. It reads a URL and a message, as JSON, from stdin."""

import json
import sys

import apprise

from whitebox_daemon.notifiers.apprise import EXIT_BAD_URL


def main() -> int:
    url, message = json.load(sys.stdin)
    services = apprise.Apprise()
    if not services.add(url):
        return EXIT_BAD_URL
    return 0 if message is None or services.notify(**message) else 1


if __name__ == "__main__":
    sys.exit(main())
