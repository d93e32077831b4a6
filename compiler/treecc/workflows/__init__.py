"""The steps from a user's data to a model or to predictions, shared by the API and the commands."""
