"""The front end for GraphDefs and SavedModels: protos in, tf_executor graphs out."""
