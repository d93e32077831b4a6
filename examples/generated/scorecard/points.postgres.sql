(271
+ CASE
  WHEN LOWER(TRIM(CAST("contract" AS TEXT))) = 'monthly' THEN
    CASE
      WHEN NULLIF(CAST("monthly_fee" AS FLOAT8), 'NaN') > 70 THEN 0
      ELSE 54
    END
  ELSE 119
END
+ CASE
  WHEN CAST("satisfaction" AS FLOAT8) <= 3 THEN 0
  ELSE 77
END
+ CASE
  WHEN NULLIF(CAST("support_calls" AS FLOAT8), 'NaN') > 3 THEN 0
  ELSE 86
END
+ CASE
  WHEN CAST("tenure_months" AS FLOAT8) <= 6 THEN 0
  ELSE 67
END
+ CASE
  WHEN LOWER(TRIM(CAST("contract" AS TEXT))) = 'two years' THEN 51
  ELSE 0
END)
