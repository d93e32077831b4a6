"""The targets that write a tree as text for people: rules, source and the nested dict."""
