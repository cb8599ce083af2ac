"""A task's calls to language models: counting, pricing, recording and replaying them."""
