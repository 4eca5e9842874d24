"""From a column's cells to numbers, times and keys, whatever container they came in."""
