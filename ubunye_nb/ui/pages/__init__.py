"""The views of a store. Each builds a document for a route, whoever then shows it."""
