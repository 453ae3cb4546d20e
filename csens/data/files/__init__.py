"""The one place that reads users' table files and writes result tables.

Reading has three steps. `formats` turns any file into a grid of cells, `layout` finds the table
in the grid, and `training` or `prediction` parses its columns. Only the first knows the format,
so the same table gives the same result in all of them.
"""

from csens.data.files.prediction import Cases, read_cases
from csens.data.files.training import read_dataset
from csens.data.files.writing import check_writable_format, write_table

__all__ = ["Cases", "check_writable_format", "read_cases", "read_dataset", "write_table"]
