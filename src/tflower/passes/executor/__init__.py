"""Makes the tf_executor graphs of one-op islands that a GraphDef is written from."""
