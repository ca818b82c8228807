import numpy as np

from tests.support.case import floats, ints, op

LOGITS, LENGTHS = floats(9, 3, 3), np.int32([9, 0, 6])

CASES = [
    op("CTCGreedyDecoder", "plain", LOGITS, LENGTHS, dynamic=True),
    op("CTCGreedyDecoder", "merged", LOGITS, LENGTHS, merge_repeated=True, blank_index=0),
    *(
        op(
            "CTCBeamSearchDecoder",
            f"width_{width}",
            floats(14, 12, 5),
            ints(12, low=2, high=15),
            beam_width=width,
            top_paths=2,
            merge_repeated=width == 2,
            dynamic=True,
        )
        for width in (2, 5, 40)
    ),
    op(
        "CTCBeamSearchDecoder",
        "no_steps",
        floats(2, 2, 3),
        np.int32([0, 0]),
        beam_width=3,
        top_paths=1,
    ),
    op(
        "CTCBeamSearchDecoder",
        "narrow",
        floats(30, 20, 3) * 2,
        ints(20, low=0, high=31),
        beam_width=3,
        top_paths=1,
    ),
]
