"""`inspect --html`: a model as one page. `page/` holds its HTML, CSS and scripts."""
