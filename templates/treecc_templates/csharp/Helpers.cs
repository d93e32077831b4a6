// The helpers of the C# target. A program gets those between the lines that it uses.

#nullable enable

using System;
using System.Collections.Generic;
using System.Text.Json;
using System.Text.Json.Serialization;

internal static class Helpers
{
    // Each program defines these for itself.
    private const int LeafWidth = 1;
    private static readonly double[] Costs = [], Cutoffs = [], Cuts = [], LeafValues = [];
    private static readonly int[] SplitInputs = [], MissingChildren = [], LeafRows = [];
    private static readonly int[] Starts = [], Children = [];

    // --------------------------------------------------------------------------------------------

    // Returns the next node: a split's position or, if negative, -1 minus a leaf's position.
    private static int ChildOf(int split, double[] x)
    {
        double value = x[SplitInputs[split]];
        if (double.IsNaN(value)) return MissingChildren[split];
        int first = Starts[split], last = Starts[split + 1] - 1;
        int found = Array.BinarySearch(Cuts, first, last - first, value);
        return Children[found < 0 ? ~found : found];
    }

    // Returns the numbers of the leaf at a position.
    private static double[] ValuesAt(int at) =>
        LeafValues.AsSpan(LeafRows[at] * LeafWidth, LeafWidth).ToArray();

    private static ArgumentException Refusal(string column) =>
        new($"column {column}: the value is missing, or was not seen in training");

    // Turns scores into probabilities. For the scores 0 and s, it is the logistic function.
    private static double[] Softmax(double[] scores)
    {
        double highest = scores[FirstHighest(scores)], total = 0;
        for (int i = 0; i < scores.Length; i++)
        {
            scores[i] = Math.Exp(scores[i] - highest);
            total += scores[i];
        }
        for (int i = 0; i < scores.Length; i++) scores[i] /= total;
        return scores;
    }

    // Weights each label's probability by the cost of missing that label.
    private static double[] ApplyCosts(double[] probabilities)
    {
        for (int i = 0; i < probabilities.Length; i++) probabilities[i] *= Costs[i];
        return probabilities;
    }

    // Makes the first label that reaches its cut-off win, and those that fall short lose.
    private static double[] ApplyCutoffs(double[] probabilities)
    {
        for (int i = 0; i < probabilities.Length; i++)
        {
            if (probabilities[i] >= Cutoffs[i])
            {
                probabilities[i] = double.PositiveInfinity;
                break;
            }
            if (!double.IsNaN(Cutoffs[i])) probabilities[i] = -1;
        }
        return probabilities;
    }

    // Returns the position of the highest score, and in a tie the first.
    private static int FirstHighest(double[] scores)
    {
        int best = 0;
        for (int i = 1; i < scores.Length; i++) best = scores[i] > scores[best] ? i : best;
        return best;
    }

    // Returns the position of the highest score, and in a tie the last.
    private static int LastHighest(double[] scores)
    {
        int best = 0;
        for (int i = 1; i < scores.Length; i++) best = scores[i] >= scores[best] ? i : best;
        return best;
    }

    private static double LastScore(double[] scores) => scores[^1];

    private static double ExpScore(double[] scores) => Math.Exp(scores[0]);

    // Returns exp(score) - 1. Near 0 that loses digits, also in double.ExpM1, so it uses an identity.
    private static double Expm1Score(double[] scores)
    {
        double score = scores[0], power = Math.Exp(score);
        return Math.Abs(score) < 1 ? Math.Tanh(score / 2) * (power + 1) : power - 1;
    }

    // Returns NaN for a missing value, which then fails every test.
    private static double Number(double? value) => value ?? double.NaN;

    private static double FromBool(bool? value) =>
        value is bool truth ? Convert.ToDouble(truth) : double.NaN;

    // Returns whole days since 1970-01-01.
    private static double FromDate(DateOnly? value) =>
        Number(value?.DayNumber - new DateOnly(1970, 1, 1).DayNumber);

    // Returns whole microseconds since 1970-01-01 00:00. A tick is a tenth of one.
    private static double FromClock(DateTime? value) =>
        Number(value?.Ticks / 10 - DateTime.UnixEpoch.Ticks / 10);

    private static double FromInstant(DateTimeOffset? value) => FromClock(value?.UtcDateTime);

    private static double NanIfEqual(double value, double meansMissing) =>
        value == meansMissing ? double.NaN : value;

    private static double NanIfUnseen(double code) => code < 0 ? double.NaN : code;

    // Returns a category's code, NaN if it is missing, or -1 if training never saw it.
    private static double NumberCode(double value, double[] known) =>
        double.IsNaN(value) ? value : Math.Max(Array.BinarySearch(known, value), -1);

    // The texts that stand for a column's categories, each with its code.
    private sealed record Spellings(
        bool Trims, Dictionary<string, double> Exact, Dictionary<string, double> AnyCase);

    // Returns a category's code, NaN if it is missing, or -1 if training never saw it.
    private static double TextCode(string? cell, Spellings known)
    {
        string? text = known.Trims ? cell?.Trim(' ') : cell;
        if (string.IsNullOrEmpty(text)) return double.NaN;
        if (known.Exact.TryGetValue(text, out double code)) return code;
        return known.AnyCase.GetValueOrDefault(LowerAscii(text), -1);
    }

    private static string LowerAscii(string text)
    {
        char[] letters = text.ToCharArray();
        for (int i = 0; i < letters.Length; i++)
        {
            if (char.IsAscii(letters[i])) letters[i] = char.ToLowerInvariant(letters[i]);
        }
        return new string(letters);
    }

    // Also takes 3.0, as data frames write a whole number in a column with gaps.
    internal sealed class WholeConverter : JsonConverter<long>
    {
        public override long Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions _)
        {
            double value = reader.GetDouble();
            return double.IsInteger(value) ? (long)value : throw new JsonException();
        }
        public override void Write(Utf8JsonWriter writer, long value, JsonSerializerOptions _) =>
            writer.WriteNumberValue(value);
    }

    // Reads an ISO 8601 date or timestamp. Without an offset it is in UTC, not the machine's zone.
    private static DateTimeOffset ReadTime(ref Utf8JsonReader reader)
    {
        DateTime time = reader.GetDateTime();
        bool hasOffset = time.Kind != DateTimeKind.Unspecified;
        return hasOffset ? reader.GetDateTimeOffset() : new DateTimeOffset(time, TimeSpan.Zero);
    }

    internal sealed class DateConverter : JsonConverter<DateOnly>
    {
        public override DateOnly Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions _) =>
            DateOnly.FromDateTime(ReadTime(ref reader).DateTime);
        public override void Write(Utf8JsonWriter writer, DateOnly value, JsonSerializerOptions _) =>
            writer.WriteStringValue(value.ToString("O"));
    }

    internal sealed class ClockConverter : JsonConverter<DateTime>
    {
        public override DateTime Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions _) =>
            ReadTime(ref reader).DateTime;
        public override void Write(Utf8JsonWriter writer, DateTime value, JsonSerializerOptions _) =>
            writer.WriteStringValue(value);
    }

    internal sealed class InstantConverter : JsonConverter<DateTimeOffset>
    {
        public override DateTimeOffset Read(
            ref Utf8JsonReader reader, Type type, JsonSerializerOptions _) => ReadTime(ref reader);
        public override void Write(
            Utf8JsonWriter writer, DateTimeOffset value, JsonSerializerOptions _) =>
            writer.WriteStringValue(value);
    }

    // --------------------------------------------------------------------------------------------
}
