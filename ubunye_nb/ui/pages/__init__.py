"""The views of a store. Each builds a document for a place, whoever then shows it."""
