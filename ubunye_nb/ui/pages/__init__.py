"""The views of a store. Each builds the document for a route, for any front end to show."""
