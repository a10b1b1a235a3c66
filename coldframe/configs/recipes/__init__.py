"""Built-in recipes. Every module here is imported when a name is first looked up."""
