"""Exit statuses."""

WRONG = 1
BAD_INPUT = 2
NO_ANSWER = 3
INTERRUPTED = 130
