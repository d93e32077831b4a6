"""The rules for names, which ordinary C and C for microcontrollers share."""

from __future__ import annotations

from treecc.backends.languages.printer import is_plain_name
from treecc.errors import TreeccError

# C's keywords up to C23, C++'s, and the lower-case macros of compilers and headers.
_RESERVED_WORDS = """
    auto break case char const continue default do double else enum extern float for goto if inline
    int long register restrict return short signed sizeof static struct switch typedef union
    unsigned void volatile while alignas alignof bool constexpr false nullptr static_assert
    thread_local true typeof typeof_unqual and and_eq asm bitand bitor catch class compl concept
    decltype delete explicit export friend mutable namespace new noexcept not not_eq operator or
    or_eq private protected public requires template this throw try typeid typename using virtual
    xor xor_eq complex errno i386 imaginary isnan linux math_errhandling mips noreturn sparc stderr
    stdin stdout sun unix
"""
RESERVED = frozenset(_RESERVED_WORDS.split())


def check_prefix(prefix: str) -> None:
    """Refuse a prefix that cannot start a C name."""
    if not is_plain_name(prefix):
        raise TreeccError(f"prefix {prefix!r} is no C name; use letters, digits and underscores")
