// Predicts churned (no or yes).
// Compiled by treecc 0.2.0 from model 117c6912.
// One tree with 6 leaves, trained on 2,000 rows.

package com.example;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A compiled decision tree model. It keeps no state, so threads may share it.
 */
public final class Churn {
    /** The columns that the model tests. Null, NaN and "" are missing. */
    public static final class Row {
        public String contract;
        public Double tenureMonths; // tenure_months
        public Double monthlyFee; // monthly_fee
        public Double supportCalls; // support_calls
        public Double satisfaction;

        /** A row in which every value is missing. */
        public Row() {}
    }

    /** The answers, in the order of their probabilities. */
    public static final List<String> LABELS = List.of("no", "yes");

    private Churn() {}

    /** The row's label. */
    public static String predict(Row row) {
        return findLeaves(row)[0].label;
    }

    /** The probability of each of LABELS. */
    public static double[] predictProba(Row row) {
        return findLeaves(row)[0].values;
    }

    /** The id of the leaf that the row reaches in each tree. */
    public static long[] leaves(Row row) {
        return Arrays.stream(findLeaves(row)).mapToLong(leaf -> leaf.id).toArray();
    }

    private static Leaf tree0(double[] x) {
        if (x[CONTRACT] == CONTRACT_ONE_YEAR || x[CONTRACT] == CONTRACT_TWO_YEARS) {
            return new Leaf(2, "no", 0.914, 0.086);
        }
        if (x[SATISFACTION] <= 3.5) {
            return new Leaf(3, "yes", 0.17796610169491525, 0.8220338983050848);
        }
        if (x[TENURE_MONTHS] <= 6.5) {
            return new Leaf(5, "yes", 0.28865979381443296, 0.711340206185567);
        }
        if (x[SUPPORT_CALLS] > 3.5) {
            return new Leaf(8, "yes", 0.2191780821917808, 0.7808219178082192);
        }
        if (x[MONTHLY_FEE] > 70.065) {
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

    /** In the row as the trees see it, NaN is missing and a category is its code. */
    private static Leaf[] findLeaves(Row row) {
        double[] x = new double[N_INPUTS];
        x[CONTRACT] = textCode(row.contract, KNOWN_CONTRACT);
        x[TENURE_MONTHS] = fromNumber(row.tenureMonths);
        x[MONTHLY_FEE] = fromNumber(row.monthlyFee);
        x[SUPPORT_CALLS] = fromNumber(row.supportCalls);
        x[SATISFACTION] = fromNumber(row.satisfaction);
        return new Leaf[] {tree0(x)};
    }

    private static double fromNumber(Number value) {
        return value == null ? Double.NaN : value.doubleValue();
    }

    /** A category's code, NaN if it is missing, or -1 if training never saw it. */
    private static double textCode(String cell, Spellings known) {
        if (cell == null) {
            return Double.NaN;
        }
        String text = known.trims ? trim(cell) : cell;
        Integer code = known.exact.get(text);
        if (code == null) {
            code = known.anyCase.getOrDefault(lowerAscii(text), -1);
        }
        return text.isEmpty() || code == MISSING ? Double.NaN : code;
    }

    /** Spaces only: String.trim takes tabs and line breaks too. */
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

    private static final class Spellings {
        final boolean trims;
        final Map<String, Integer> exact = new HashMap<>();
        final Map<String, Integer> anyCase = new HashMap<>();

        Spellings(boolean trims) {
            this.trims = trims;
        }

        Spellings exact(String text, int code) {
            exact.put(text, code);
            return this;
        }

        Spellings anyCase(String text, int code) {
            anyCase.put(text, code);
            return this;
        }
    }

    private static final int CONTRACT = 0;
    private static final int TENURE_MONTHS = 1;
    private static final int MONTHLY_FEE = 2;
    private static final int SUPPORT_CALLS = 3;
    private static final int SATISFACTION = 4;

    private static final int CONTRACT_MONTHLY = 0;
    private static final int CONTRACT_ONE_YEAR = 1;
    private static final int CONTRACT_TWO_YEARS = 2;

    private static final int N_INPUTS = 5;
    private static final int MISSING = -2;
    private static final Spellings KNOWN_CONTRACT = new Spellings(true)
        .anyCase("monthly", CONTRACT_MONTHLY)
        .anyCase("one year", CONTRACT_ONE_YEAR)
        .anyCase("two years", CONTRACT_TWO_YEARS);
}
