"""Prints the rows that DuckDB finds for each query, as JSON."""

import json
import sys

import duckdb

json.dump([duckdb.sql(query).fetchall() for query in sys.argv[1:]], sys.stdout)
