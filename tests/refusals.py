"""For property tests whose calls may refuse an example, but must accept some."""

from collections import Counter
from contextlib import contextmanager, suppress
from functools import wraps

_accepted = Counter()


@contextmanager
def refusable(name, errors=ValueError):
    _accepted[name] += 0
    with suppress(errors):
        yield
        _accepted[name] += 1


def accepts_some(test):
    """Goes above `given`. Fails if a `refusable` block refused every example."""

    @wraps(test)
    def checked(*arguments, **options):
        _accepted.clear()
        test(*arguments, **options)
        assert _accepted
        assert all(_accepted.values()), f"accepted examples: {dict(_accepted)}"

    return checked
