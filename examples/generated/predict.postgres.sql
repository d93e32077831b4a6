-- Predicts churned (no or yes).
-- Compiled by treecc 0.2.0 from model 117c6912.
-- One tree with 6 leaves, trained on 2,000 rows.
SELECT *,
CASE
  WHEN COALESCE(' 1', "tenure_months")::text = ' 1' AND LOWER("tenure_months"::text) !~ '^ *([-+]?(([0-9]+([.][0-9]*)?|[.][0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)|nan) *$' THEN NULL
  WHEN COALESCE(' 1', "support_calls")::text = ' 1' AND LOWER("support_calls"::text) !~ '^ *([-+]?(([0-9]+([.][0-9]*)?|[.][0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)|nan) *$' THEN NULL
  WHEN COALESCE(' 1', "satisfaction")::text = ' 1' AND LOWER("satisfaction"::text) !~ '^ *([-+]?(([0-9]+([.][0-9]*)?|[.][0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)|nan) *$' THEN NULL
  WHEN LOWER(TRIM("contract"::text)) IN ('one year', 'two years') THEN 'no'
  WHEN "satisfaction"::float8 <= 3.5 THEN 'yes'
  WHEN "tenure_months"::float8 <= 6.5 THEN 'yes'
  WHEN NULLIF("support_calls"::float8, 'NaN') > 3.5 THEN 'yes'
  ELSE 'no'
END AS "prediction"
FROM "customers"
