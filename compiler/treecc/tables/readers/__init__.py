"""Opens files, databases and frames as tables whose columns have no type yet."""
