// The helpers of the Go target. A program gets those below the line that it uses.
package helpers

import (
	"encoding/json"
	"fmt"
	"math"
	"sort"
	"strings"
	"time"
)

// Each program defines these for itself.
const nInputs, nScores, leafWidth = 1, 2, 1

var costs, cutoffs, cuts, leafValues []float64
var splitInputs, missingChildren, starts, children, leafRows []int
var columnNames []string

type cells [nInputs]float64
type values [leafWidth]float64

// ------------------------------------------------------------------------------------------------

// nan stands for a missing value. It fails every test but !=.
var nan = math.NaN()

// childOf returns the next node: a split's position or, if negative, -1 minus a leaf's position.
func childOf(split int, x *cells) int {
	value := x[splitInputs[split]]
	if math.IsNaN(value) {
		return missingChildren[split]
	}
	first, last := starts[split], starts[split+1]-1
	return children[first+sort.SearchFloat64s(cuts[first:last], value)]
}

// valuesAt returns the numbers of the leaf at a position.
func valuesAt(at int) (found values) {
	copy(found[:], leafValues[leafRows[at]*leafWidth:])
	return found
}

func refusal(column string) error {
	return fmt.Errorf("column %q: the value is missing, or was not seen in training", column)
}

// softmax turns scores into probabilities. For the scores 0 and s, it is the logistic function.
func softmax(scores [nScores]float64) [nScores]float64 {
	highest, total := scores[firstHighest(scores)], 0.0
	for i := range scores {
		scores[i] = math.Exp(scores[i] - highest)
		total += scores[i]
	}
	for i := range scores {
		scores[i] /= total
	}
	return scores
}

// applyCosts weights each label's probability by the cost of missing that label.
func applyCosts(probabilities [nScores]float64) [nScores]float64 {
	for i, cost := range costs {
		probabilities[i] *= cost
	}
	return probabilities
}

// applyCutoffs makes the first label that reaches its cut-off win, and those that fall short lose.
func applyCutoffs(probabilities [nScores]float64) [nScores]float64 {
	for i, cutoff := range cutoffs {
		if probabilities[i] >= cutoff {
			probabilities[i] = math.Inf(1)
			break
		}
		if !math.IsNaN(cutoff) {
			probabilities[i] = -1
		}
	}
	return probabilities
}

// firstHighest returns the position of the highest score, and in a tie the first.
func firstHighest(scores [nScores]float64) int {
	best := 0
	for i, score := range scores {
		if score > scores[best] {
			best = i
		}
	}
	return best
}

// lastHighest returns the position of the highest score, and in a tie the last.
func lastHighest(scores [nScores]float64) int {
	best := 0
	for i, score := range scores {
		if score >= scores[best] {
			best = i
		}
	}
	return best
}

func lastScore(scores [nScores]float64) float64 {
	return scores[nScores-1]
}

func expScore(scores [nScores]float64) float64 {
	return math.Exp(scores[0])
}

func expm1Score(scores [nScores]float64) float64 {
	return math.Expm1(scores[0])
}

func number(value *float64) float64 {
	if value == nil {
		return nan
	}
	return *value
}

func fromInt(value *int64) float64 {
	if value == nil {
		return nan
	}
	return float64(*value)
}

func fromBool(value *bool) float64 {
	switch {
	case value == nil:
		return nan
	case *value:
		return 1
	}
	return 0
}

// fromDate returns whole days since 1970-01-01.
func fromDate(value *time.Time) float64 {
	if value == nil {
		return nan
	}
	year, month, day := value.Date()
	return float64(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / 86400)
}

// fromClock returns whole microseconds since 1970-01-01 00:00 on the value's own clock.
func fromClock(value *time.Time) float64 {
	if value == nil {
		return nan
	}
	_, offset := value.Zone()
	return float64(value.UnixMicro() + int64(offset)*1e6)
}

// fromInstant returns whole microseconds since 1970-01-01 00:00 UTC.
func fromInstant(value *time.Time) float64 {
	if value == nil {
		return nan
	}
	return float64(value.UnixMicro())
}

func nanIfEqual(value, meansMissing float64) float64 {
	if value == meansMissing {
		return nan
	}
	return value
}

func nanIfUnseen(code float64) float64 {
	return nanIfEqual(code, -1)
}

// numberCode returns a category's code, NaN if it is missing, or -1 if training never saw it.
func numberCode(value float64, known []float64) float64 {
	if math.IsNaN(value) {
		return value
	}
	if code := sort.SearchFloat64s(known, value); code < len(known) && known[code] == value {
		return float64(code)
	}
	return -1
}

// textCode returns a category's code, NaN if it is missing, or -1 if training never saw it.
func textCode(text string, known spellings) float64 {
	if known.trims {
		text = strings.Trim(text, " ")
	}
	if text == "" {
		return nan
	}
	if code, found := known.exact[text]; found {
		return code
	}
	if code, found := known.anyCase[strings.Map(lowerASCII, text)]; found {
		return code
	}
	return -1
}

func lowerASCII(letter rune) rune {
	if 'A' <= letter && letter <= 'Z' {
		return letter + 'a' - 'A'
	}
	return letter
}

type spelling struct {
	text string
	code float64
}

// spellings holds the texts that stand for a column's categories.
type spellings struct {
	trims          bool
	exact, anyCase map[string]float64
}

func newSpellings(trims bool, exact, anyCase []spelling) spellings {
	known := spellings{trims, map[string]float64{}, map[string]float64{}}
	for _, entry := range exact {
		known.exact[entry.text] = entry.code
	}
	for _, entry := range anyCase {
		known.anyCase[entry.text] = entry.code
	}
	return known
}

// jsonRecord is an object that is being decoded, with the first error so far.
type jsonRecord struct {
	cells map[string]json.RawMessage
	err   error
}

// newRecord splits an object into cells, and checks that it has every tested column.
func newRecord(data []byte) *jsonRecord {
	var record jsonRecord
	record.err = json.Unmarshal(data, &record.cells)
	for _, column := range columnNames {
		if record.err == nil && record.cells[column] == nil {
			record.err = fmt.Errorf("column %q is absent; give null for a missing value", column)
		}
	}
	return &record
}

// decode stores a column's cell, if the record has it, in the field that it is pointed to.
func decode(record *jsonRecord, column string, field interface{}) {
	if cell, found := record.cells[column]; found && record.err == nil {
		if err := json.Unmarshal(cell, field); err != nil {
			record.err = fmt.Errorf("column %q: %w", column, err)
		}
	}
}

// decodeInt also takes 3.0, as data frames write a whole number in a column with gaps.
func decodeInt(record *jsonRecord, column string, field **int64) {
	var value *float64
	decode(record, column, &value)
	if value == nil || record.err != nil {
		return
	}
	whole := int64(*value)
	if float64(whole) != *value {
		record.err = fmt.Errorf("column %q: %v is not a whole number", column, *value)
	}
	*field = &whole
}

// decodeTime takes an ISO 8601 date or timestamp. One without an offset is in UTC.
func decodeTime(record *jsonRecord, column string, field **time.Time) {
	var text string
	decode(record, column, &text)
	if text == "" {
		return
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02"} {
		if value, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			*field = &value
			return
		}
	}
	record.err = fmt.Errorf("column %q: %q is not an ISO 8601 date or timestamp", column, text)
}
