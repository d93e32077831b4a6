"""Writes churn.csv and new_customers.csv: invented customers of a subscription service."""

import csv
import math
import random
from pathlib import Path

CONTRACT_RISK = {"monthly": 1.4, "one year": -0.6, "two years": -2.0}
PLAN_FEE = {"basic": 20, "standard": 45, "premium": 80}
PAYMENTS = ("card", "direct debit", "invoice")
REGIONS = ("north", "south", "east", "west")


def customer(number, rng):
    plan = rng.choice(list(PLAN_FEE))
    return {
        "customer_id": f"C{number:05}",
        "contract": rng.choices(list(CONTRACT_RISK), (5, 3, 2))[0],
        "plan": plan,
        "payment": rng.choice(PAYMENTS),
        "region": rng.choice(REGIONS),
        "tenure_months": min(72, 1 + int(rng.expovariate(1 / 22))),
        "monthly_fee": round(PLAN_FEE[plan] * rng.uniform(0.8, 1.3), 2),
        "support_calls": int(rng.expovariate(1 / 2)),
        "satisfaction": rng.randint(1, 10) if rng.random() < 0.8 else None,
    }


def churned(row, rng):
    risk = CONTRACT_RISK[row["contract"]] - 3.6
    risk += 2.2 * (row["tenure_months"] <= 6)
    risk += 2.8 * (row["support_calls"] >= 4)
    risk += 1.8 * (row["monthly_fee"] > 70 and row["contract"] == "monthly")
    risk += 2.6 * (row["satisfaction"] is not None and row["satisfaction"] <= 3)
    return "yes" if rng.random() < 1 / (1 + math.exp(-1.5 * risk)) else "no"


def write(name, rows):
    with (Path(__file__).parent / name).open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    rng = random.Random(1)
    known = [customer(number, rng) for number in range(1, 2001)]
    write("churn.csv", [row | {"churned": churned(row, rng)} for row in known])
    write("new_customers.csv", [customer(number, rng) for number in range(2001, 2031)])
