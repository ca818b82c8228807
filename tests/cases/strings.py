import numpy as np

from tests.support.case import const
from tests.support.text import RunOnly, int32, int64, run_only, text

WORDS = text([["Hello", " two  Words\t\n", ""], ["ÉCOLE ß", "ΟΔΟΣ 😀", b"a\0B\xff"]])
CUBE = text(list("abcdefghijkl")).reshape(2, 3, 2)
LINES = text(["a b  c", "", "  lead", "trail ", "x,y;z,,", "a<>b<><>c", " \t", "é\0"])
TOKENS = text(list("abcdefg"))
NONE = text([])


def ngrams(name, widths, pad_width, keep_short=False, tokens=TOKENS, splits=(0, 4, 4, 5, 7)):
    return run_only(
        "StringNGrams",
        name,
        tokens,
        int64(splits),
        separator="|",
        ngram_widths=widths,
        left_pad="<",
        right_pad=">",
        pad_width=pad_width,
        preserve_short_sequences=keep_short,
    )


def replace(name, pattern, rewrite, **attrs):
    subjects = text(["baaac", "", "héé, wörld!", "a.b\nab", b"\xffa\xc3"])
    return run_only("StaticRegexReplace", name, subjects, pattern=pattern, rewrite=rewrite, **attrs)


CASES = [
    run_only("StringLength", "bytes", WORDS),
    run_only("StringLength", "characters", WORDS, unit="UTF8_CHAR"),
    run_only("StringLength", "scalar", text(b"ab\0")),
    run_only("StringLength", "empty", NONE),
    run_only("StringLower", "ascii", WORDS),
    run_only("StringLower", "unicode", WORDS, encoding="utf-8"),
    run_only("StringUpper", "ascii", WORDS),
    run_only("StringUpper", "unicode", WORDS, encoding="utf-8"),
    run_only("StringStrip", "plain", text(["\v\f a b \r\n", "", "\xa0x\x1c"])),
    run_only("Substr", "plain", text(["Hello", "ab"]), 2, 2),
    run_only("Substr", "from_the_end", text(["Hello", "abc"]), -3, 2),
    run_only("Substr", "to_the_end", text(["Hello", "a"]), 1, -1),
    run_only("Substr", "broadcast", text("thirteen"), int32([1, 5, 8]), int32([3, 9, 1])),
    run_only("Substr", "characters", text(["é😀ab", "xyz"]), 1, 2, unit="UTF8_CHAR"),
    run_only("Substr", "last_characters", text(["aé😀b", "xyz"]), -3, 2, unit="UTF8_CHAR"),
    run_only("Substr", "no_characters", text(["é😀ab"]), 1, -1, unit="UTF8_CHAR"),
    run_only("StringJoin", "with_scalar", [WORDS, text("é"), WORDS], separator="--"),
    run_only("StringJoin", "scalars", [text("a"), "b"]),
    run_only("ReduceJoin", "one_axis", CUBE, -2, separator=" "),
    run_only("ReduceJoin", "ascending", CUBE, [0, 2], keep_dims=True),
    run_only("ReduceJoin", "descending", CUBE, [2, 1, 0]),
    run_only("ReduceJoin", "no_axis", CUBE, const(int32([]))),
    run_only("ReduceJoin", "empty", CUBE[:, :0], 1),
    run_only("UnsortedSegmentJoin", "rows", CUBE[0], int32([2, 0, 2]), 4, separator="-"),
    run_only("UnsortedSegmentJoin", "matrix", CUBE, int32([[1, 0, 1], [0, 0, 1]]), int32(2)),
    run_only("Add", "strings", WORDS, text(["1", "", "é"])),
    RunOnly(
        "zero_bytes_survive",
        lambda tf, a, b: [
            tf.strings.length(x)
            for x in (
                a + b,
                tf.fill([2], a),
                tf.stack([a, b]),
                tf.where(True, a, b),
                tf.gather(tf.stack([a, b]), 1),
                tf.stack([a, b])[0],
                *tf.unstack(tf.stack([a, b])),
                tf.pad([a], [[1, 0]], constant_values=b),
                tf.one_hot([1], 2, a, b),
                tf.zeros_like(a),
                tf.strings.join([a, b"c\0"]),
            )
        ],
        [text(b"a\0"), text(b"b\0\0")],
    ),
    run_only("StringSplit", "one_byte", LINES, " "),
    run_only("StringSplit", "keep_empty", LINES, ",; ", skip_empty=False),
    run_only("StringSplit", "into_bytes", LINES, ""),
    run_only("StringSplit", "empty", NONE, " "),
    run_only("StringSplitV2", "white_space", LINES, ""),
    run_only("StringSplitV2", "white_space_once", LINES, "", maxsplit=1),
    run_only("StringSplitV2", "never", LINES, "", maxsplit=0),
    run_only("StringSplitV2", "separator", LINES, "<>"),
    run_only("StringSplitV2", "twice", LINES, " ", maxsplit=2),
    ngrams("unpadded", [2, 1], 0),
    ngrams("padded", [3, 2], -1),
    ngrams("partly_padded", [4], 1),
    ngrams("short_kept", [5], 1, keep_short=True),
    ngrams("no_tokens", [2], -1, tokens=NONE, splits=[0, 0, 0]),
    run_only("RegexFullMatch", "classes", WORDS, r"\p{Lu}[\pL ]+"),
    run_only("StaticRegexFullMatch", "longest", text(["ab", "a", "ab\n"]), pattern="a|ab$"),
    run_only("StaticRegexFullMatch", "nested", text(["a" * 99 + "b", "aa"]), pattern="(a+)+"),
    run_only("RegexReplace", "fed", WORDS, text("[[:upper:]]"), text(r"<\0>")),
    replace("punctuation", r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']', ""),
    replace("groups", r"(a)(c)?", r"\2\\\1"),
    replace("first", "a", "X", replace_global=False),
    replace("empty_matches", "a*", "-"),
    replace("between_characters", "", "-"),
    replace("anchors", r"^.|\bw|$", "#"),
    replace("missing_group", "a", r"\1"),
    replace("stray_backslash", "a", r"x\.y"),
    replace("stray_backslash_once", "a", r"x\.y", replace_global=False),
    RunOnly(
        "ragged_words",
        lambda tf, x: tf.strings.reduce_join(
            tf.strings.ngrams(tf.strings.split(x), 2), axis=-1, separator="/"
        ).to_tensor(),
        [np.stack([LINES, LINES[::-1]])],
    ),
]
