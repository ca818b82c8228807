"""StableHLO ops as tf ops, for every reader that meets them. Imported only when one does."""
