"""Embed a tree's rules in a query, so that the database scores the rows."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

import treecc

HERE = Path(__file__).parent

model = treecc.train(HERE / "churn.csv", target="churned")
will_churn = model.compile("sql", dialect="sqlite")

with closing(sqlite3.connect(":memory:")) as database:
    pd.read_csv(HERE / "new_customers.csv").to_sql("customers", database, index=False)
    query = f"SELECT customer_id, monthly_fee FROM customers WHERE ({will_churn}) = 'yes'"
    for customer_id, monthly_fee in database.execute(query):
        print(f"{customer_id} is likely to leave, and pays {monthly_fee:.2f} a month")
