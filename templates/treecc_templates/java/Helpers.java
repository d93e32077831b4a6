// The helpers of the Java target. A program gets those between the lines that it uses.

import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.time.temporal.TemporalAccessor;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

final class Helpers {
    // Each program defines these for itself.
    static final int LEAF_WIDTH = 1;
    static double[] COSTS, CUTOFFS, CUTS, LEAF_VALUES;
    static int[] SPLIT_INPUTS, MISSING_CHILDREN, STARTS, CHILDREN, LEAF_ROWS;
    static String[] COLUMN_NAMES;

    // --------------------------------------------------------------------------------------------

    /** Returns the numbers of the leaf at a position. */
    private static double[] valuesAt(int leaf) {
        int start = LEAF_ROWS[leaf] * LEAF_WIDTH;
        return Arrays.copyOfRange(LEAF_VALUES, start, start + LEAF_WIDTH);
    }

    /** Returns the next node: a split's position or, if negative, -1 minus a leaf's position. */
    private static int childOf(int split, double[] x) {
        double value = x[SPLIT_INPUTS[split]];
        if (Double.isNaN(value)) {
            return MISSING_CHILDREN[split];
        }
        return CHILDREN[lowerBound(value, CUTS, STARTS[split], STARTS[split + 1] - 1)];
    }

    /** Returns the first position from first whose number is at least value, or else last. */
    private static int lowerBound(double value, double[] numbers, int first, int last) {
        while (first < last) {
            int middle = (first + last) >>> 1;
            if (value <= numbers[middle]) {
                last = middle;
            } else {
                first = middle + 1;
            }
        }
        return first;
    }

    private static IllegalArgumentException refusal(String column) {
        return badColumn(column, "the value is missing, or was not seen in training");
    }

    private static IllegalArgumentException badColumn(String column, String problem) {
        return new IllegalArgumentException("column " + column + ": " + problem);
    }

    /** Turns scores into probabilities. For the scores 0 and s, it is the logistic function. */
    private static double[] softmax(double[] scores) {
        double highest = scores[firstHighest(scores)];
        double total = 0;
        for (int i = 0; i < scores.length; i++) {
            scores[i] = Math.exp(scores[i] - highest);
            total += scores[i];
        }
        for (int i = 0; i < scores.length; i++) {
            scores[i] /= total;
        }
        return scores;
    }

    /** Weights each label's probability by the cost of missing that label. */
    private static double[] applyCosts(double[] probabilities) {
        Arrays.setAll(probabilities, i -> probabilities[i] * COSTS[i]);
        return probabilities;
    }

    /** Makes the first label that reaches its cut-off win, and those that fall short lose. */
    private static double[] applyCutoffs(double[] probabilities) {
        for (int i = 0; i < probabilities.length; i++) {
            if (probabilities[i] >= CUTOFFS[i]) {
                probabilities[i] = Double.POSITIVE_INFINITY;
                break;
            }
            if (!Double.isNaN(CUTOFFS[i])) {
                probabilities[i] = -1;
            }
        }
        return probabilities;
    }

    /** Returns the position of the highest score, and in a tie the first. */
    private static int firstHighest(double[] scores) {
        int best = 0;
        for (int i = 1; i < scores.length; i++) {
            best = scores[i] > scores[best] ? i : best;
        }
        return best;
    }

    /** Returns the position of the highest score, and in a tie the last. */
    private static int lastHighest(double[] scores) {
        int best = 0;
        for (int i = 1; i < scores.length; i++) {
            best = scores[i] >= scores[best] ? i : best;
        }
        return best;
    }

    private static double lastScore(double[] scores) {
        return scores[scores.length - 1];
    }

    private static double expScore(double[] scores) {
        return Math.exp(scores[0]);
    }

    private static double expm1Score(double[] scores) {
        return Math.expm1(scores[0]);
    }

    /** Returns NaN for a missing value, which then fails every test. */
    private static double number(Double value) {
        return value == null ? Double.NaN : value;
    }

    private static double fromLong(Long value) {
        return value == null ? Double.NaN : value;
    }

    private static double fromBoolean(Boolean value) {
        if (value == null) {
            return Double.NaN;
        }
        return value ? 1 : 0;
    }

    /** Returns whole days since 1970-01-01. */
    private static double fromDate(LocalDate value) {
        return value == null ? Double.NaN : value.toEpochDay();
    }

    private static double fromClock(LocalDateTime value) {
        return value == null ? Double.NaN : fromInstant(value.toInstant(ZoneOffset.UTC));
    }

    /** Returns whole microseconds since 1970-01-01 00:00 UTC. */
    private static double fromInstant(Instant value) {
        if (value == null) {
            return Double.NaN;
        }
        return Math.multiplyExact(value.getEpochSecond(), 1_000_000) + value.getNano() / 1000;
    }

    private static double nanIfEqual(double value, double meansMissing) {
        return value == meansMissing ? Double.NaN : value;
    }

    private static double nanIfUnseen(double code) {
        return code < 0 ? Double.NaN : code;
    }

    /** Returns a category's code, NaN if it is missing, or -1 if training never saw it. */
    private static double numberCode(double value, double[] known) {
        if (Double.isNaN(value)) {
            return value;
        }
        int code = lowerBound(value, known, 0, known.length);
        return code < known.length && known[code] == value ? code : -1;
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

    private static Boolean booleanIn(Map<String, ?> record, String column) {
        return valueIn(record, column, Boolean.class);
    }

    private static Double numberIn(Map<String, ?> record, String column) {
        Number value = valueIn(record, column, Number.class);
        return value == null ? null : Double.valueOf(value.doubleValue());
    }

    private static Long longIn(Map<String, ?> record, String column) {
        Double value = numberIn(record, column);
        if (value == null || value.isNaN()) {
            return null;
        }
        if (value != value.longValue()) {
            throw badColumn(column, value + " is not a whole number");
        }
        return value.longValue();
    }

    private static LocalDate dateIn(Map<String, ?> record, String column) {
        OffsetDateTime value = timeIn(record, column);
        return value == null ? null : value.toLocalDate();
    }

    private static LocalDateTime clockIn(Map<String, ?> record, String column) {
        OffsetDateTime value = timeIn(record, column);
        return value == null ? null : value.toLocalDateTime();
    }

    private static Instant instantIn(Map<String, ?> record, String column) {
        OffsetDateTime value = timeIn(record, column);
        return value == null ? null : value.toInstant();
    }

    /** Reads ISO 8601 text, or a java.time value as that text. Without an offset it is in UTC. */
    private static OffsetDateTime timeIn(Map<String, ?> record, String column) {
        Object value = record.get(column);
        String text = value instanceof TemporalAccessor ? value.toString() : textIn(record, column);
        if (text == null || text.isEmpty()) {
            return null;
        }
        String timestamp = text.contains(":") ? text.replace(' ', 'T') : text + "T00:00";
        try {
            TemporalAccessor parsed = DateTimeFormatter.ISO_DATE_TIME.parseBest(
                timestamp, OffsetDateTime::from, LocalDateTime::from);
            if (parsed instanceof LocalDateTime) {
                return ((LocalDateTime) parsed).atOffset(ZoneOffset.UTC);
            }
            return (OffsetDateTime) parsed;
        } catch (DateTimeParseException error) {
            throw badColumn(column, text + " is not an ISO 8601 date or timestamp");
        }
    }

    /** Reads entries of the form "kind,code,length,text;", too many for a class to hold as code. */
    private static Spellings unpack(boolean trims, String entries) {
        Spellings known = new Spellings(trims);
        for (int at = 0; at < entries.length(); ) {
            int code = entries.indexOf(',', at) + 1;
            int length = entries.indexOf(',', code) + 1;
            int text = entries.indexOf(',', length) + 1;
            int end = text + Integer.parseInt(entries, length, text - 1, 10);
            Map<String, Double> codes = entries.startsWith("any", at) ? known.anyCase : known.exact;
            String number = entries.substring(code, length - 1);
            codes.put(entries.substring(text, end), Double.valueOf(number));
            at = end + 1;
        }
        return known;
    }

    /** Joins the parts of a long table, which is text because a class can hold few constants. */
    private static String join(String... parts) {
        return String.join("", parts);
    }

    private static int[] ints(String... parts) {
        return Arrays.stream(join(parts).split(" ")).mapToInt(Integer::parseInt).toArray();
    }

    private static long[] longs(String... parts) {
        return Arrays.stream(join(parts).split(" ")).mapToLong(Long::parseLong).toArray();
    }

    private static double[] doubles(String... parts) {
        return Arrays.stream(join(parts).split(",")).mapToDouble(Double::parseDouble).toArray();
    }

    // --------------------------------------------------------------------------------------------
}
