"""The steps that follow growth. `pipeline.finish` lists them."""
