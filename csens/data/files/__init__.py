"""The one place that reads users' table files and writes result tables.

`formats` turns a file into a table of cells, with the help of `layout` where the table must first
be found. What the cells mean is decided in `csens.data`, by the rules that DataFrames follow too.
"""

from csens.data.files.reading import Dataset, read_cases, read_dataset
from csens.data.files.writing import check_writable_format, write_table

__all__ = ["Dataset", "check_writable_format", "read_cases", "read_dataset", "write_table"]
