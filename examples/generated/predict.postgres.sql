-- Predicts churned (no or yes).
-- Compiled by treecc 0.3.0 from model 117c6912.
-- One tree with 6 leaves, trained on 2,000 rows.
SELECT *,
CASE
  WHEN LOWER(TRIM(CAST("contract" AS TEXT))) IN ('one year', 'two years') THEN 'no'
  WHEN CAST("satisfaction" AS FLOAT8) <= 3.5 THEN 'yes'
  WHEN CAST("tenure_months" AS FLOAT8) <= 6.5 THEN 'yes'
  WHEN NULLIF(CAST("support_calls" AS FLOAT8), 'NaN') > 3.5 THEN 'yes'
  ELSE 'no'
END AS "prediction"
FROM "customers"
