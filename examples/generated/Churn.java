// Predicts churned (no or yes).
// Compiled by treecc 0.3.0 from model 117c6912.
// One tree with 6 leaves, trained on 2,000 rows.

package com.example;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A compiled decision tree model. It keeps no state, so threads may share it.
 */
public final class Churn {
    /** Identifies the model that this file was compiled from. */
    public static final String MODEL_ID = "117c6912";

    /** The model's columns. Null, NaN and "" are missing. */
    public static final class Row {
        public String contract;
        public String plan;
        public String payment;
        public String region;
        public Double tenureMonths; // tenure_months
        public Double monthlyFee; // monthly_fee
        public Double supportCalls; // support_calls
        public Double satisfaction;

        /** Makes a row in which every value is missing. */
        public Row() {}

        /**
         * Makes a row from typed values keyed by column name. Throws IllegalArgumentException if a
         * value has the wrong type, or if a column that the model tests is absent.
         */
        public static Row fromMap(Map<String, ?> record) {
            requireTestedColumns(record);
            Row row = new Row();
            row.contract = textIn(record, "contract");
            row.plan = textIn(record, "plan");
            row.payment = textIn(record, "payment");
            row.region = textIn(record, "region");
            row.tenureMonths = numberIn(record, "tenure_months");
            row.monthlyFee = numberIn(record, "monthly_fee");
            row.supportCalls = numberIn(record, "support_calls");
            row.satisfaction = numberIn(record, "satisfaction");
            return row;
        }
    }

    /** The answers, in the order of their probabilities. */
    public static final List<String> LABELS = List.of("no", "yes");

    private Churn() {}

    /** Returns the row's label. */
    public static String predict(Row row) {
        return tree(row).label;
    }

    /** Returns the probability of each of LABELS. */
    public static double[] predictProba(Row row) {
        return tree(row).values;
    }

    /** Returns the id of the leaf that the row reaches in each tree. */
    public static long[] leaves(Row row) {
        return new long[] {tree(row).id};
    }

    private static Leaf tree(Row row) {
        double contract = textCode(row.contract, KNOWN_CONTRACT);
        if (contract == CONTRACT_ONE_YEAR || contract == CONTRACT_TWO_YEARS) {
            return new Leaf(2, "no", 0.914, 0.086);
        }
        if (number(row.satisfaction) <= 3.5) {
            return new Leaf(3, "yes", 0.17796610169491525, 0.8220338983050848);
        }
        if (number(row.tenureMonths) <= 6.5) {
            return new Leaf(5, "yes", 0.28865979381443296, 0.711340206185567);
        }
        if (number(row.supportCalls) > 3.5) {
            return new Leaf(8, "yes", 0.2191780821917808, 0.7808219178082192);
        }
        if (number(row.monthlyFee) > 70.065) {
            return new Leaf(10, "no", 0.5878378378378378, 0.41216216216216217);
        }
        return new Leaf(9, "no", 0.9799426934097422, 0.02005730659025788);
    }

    private static final class Leaf {
        final long id;
        final String label;
        final double[] values; // the probability of each label

        Leaf(long id, String label, double... values) {
            this.id = id;
            this.label = label;
            this.values = values;
        }
    }

    private static IllegalArgumentException badColumn(String column, String problem) {
        return new IllegalArgumentException("column " + column + ": " + problem);
    }

    /** Returns NaN for a missing value, which then fails every test. */
    private static double number(Double value) {
        return value == null ? Double.NaN : value;
    }

    /** Returns a category's code, NaN if it is missing, or -1 if training never saw it. */
    private static double textCode(String cell, Spellings known) {
        if (cell == null) {
            return Double.NaN;
        }
        String text = known.trims ? trim(cell) : cell;
        if (text.isEmpty()) {
            return Double.NaN;
        }
        Double code = known.exact.get(text);
        return code != null ? code : known.anyCase.getOrDefault(lowerAscii(text), -1.0);
    }

    /** Removes spaces from both ends. String.trim would take tabs and line breaks too. */
    private static String trim(String text) {
        int start = 0;
        int end = text.length();
        while (start < end && text.charAt(start) == ' ') {
            start++;
        }
        while (start < end && text.charAt(end - 1) == ' ') {
            end--;
        }
        return text.substring(start, end);
    }

    private static String lowerAscii(String text) {
        char[] letters = text.toCharArray();
        for (int i = 0; i < letters.length; i++) {
            letters[i] = letters[i] < 128 ? Character.toLowerCase(letters[i]) : letters[i];
        }
        return new String(letters);
    }

    /** The texts that stand for a column's categories. */
    private static final class Spellings {
        final boolean trims;
        final Map<String, Double> exact = new HashMap<>();
        final Map<String, Double> anyCase = new HashMap<>();

        Spellings(boolean trims) {
            this.trims = trims;
        }

        Spellings exact(String text, double code) {
            exact.put(text, code);
            return this;
        }

        Spellings anyCase(String text, double code) {
            anyCase.put(text, code);
            return this;
        }
    }

    private static void requireTestedColumns(Map<String, ?> record) {
        for (String column : COLUMN_NAMES) {
            if (!record.containsKey(column)) {
                throw badColumn(column, "it is absent; give null for a missing value");
            }
        }
    }

    /** Returns a column's value, which must be null or of the given type. */
    private static <T> T valueIn(Map<String, ?> record, String column, Class<T> type) {
        Object value = record.get(column);
        if (value != null && !type.isInstance(value)) {
            String found = value.getClass().getSimpleName();
            throw badColumn(column, "expected " + type.getSimpleName() + ", but got " + found);
        }
        return type.cast(value);
    }

    private static String textIn(Map<String, ?> record, String column) {
        return valueIn(record, column, String.class);
    }

    private static Double numberIn(Map<String, ?> record, String column) {
        Number value = valueIn(record, column, Number.class);
        return value == null ? null : Double.valueOf(value.doubleValue());
    }

    private static final int CONTRACT_MONTHLY = 0;
    private static final int CONTRACT_ONE_YEAR = 1;
    private static final int CONTRACT_TWO_YEARS = 2;

    private static final String[] COLUMN_NAMES = {
        "contract", "tenure_months", "monthly_fee", "support_calls", "satisfaction",
    };
    private static final Spellings KNOWN_CONTRACT = new Spellings(true)
        .anyCase("monthly", CONTRACT_MONTHLY)
        .anyCase("one year", CONTRACT_ONE_YEAR)
        .anyCase("two years", CONTRACT_TWO_YEARS);
}
