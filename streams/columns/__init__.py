"""From pieces of a table to batches of records, alike for files, topics and data frames.

`infer.infer_layout` decides once how each column is read, and `convert.convert` applies that
`layout.Layout` to any number of pieces. Nothing here is public.
"""
