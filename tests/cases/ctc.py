import numpy as np

from tests.case import floats, op

LOGITS, LENGTHS = floats(9, 3, 3), np.int32([9, 0, 6])

CASES = [
    op("CTCGreedyDecoder", "plain", LOGITS, LENGTHS, dynamic=True),
    op("CTCGreedyDecoder", "merged", LOGITS, LENGTHS, merge_repeated=True, blank_index=0),
]
