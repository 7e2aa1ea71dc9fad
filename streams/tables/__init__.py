"""Tables as people save them: CSV, TSV, JSON Lines (gzipped too), Parquet and npz.

`reader.read_table` is the one way in, and `writer.write_table` the way out. Nothing here is public.
"""
