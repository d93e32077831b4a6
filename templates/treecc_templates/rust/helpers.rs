// The helpers of the Rust target. A program gets those below the line that it uses.
#![allow(dead_code)]

// Each program defines these for itself.
const N_SCORES: usize = 2;
const LEAF_WIDTH: usize = 2;
static COSTS: [f64; 2] = [1.0; 2];
static CUTOFFS: [f64; 2] = [1.0; 2];
static CUTS: [f64; 2] = [0.0; 2];
static LEAF_VALUES: [f64; 2] = [0.0; 2];
static SPLIT_INPUTS: [i32; 1] = [0];
static MISSING_CHILDREN: [i32; 1] = [0];
static STARTS: [i32; 2] = [0; 2];
static CHILDREN: [i32; 1] = [0];
static LEAF_ROWS: [i32; 1] = [0];
static COLUMN_NAMES: [&str; 1] = [""];

type Cells = [f64; 1];

enum Value<'a> {
    Missing,
    Number(f64),
    Bool(bool),
    Text(&'a str),
}

struct Error {
    column: &'static str,
    problem: &'static str,
}

// ------------------------------------------------------------------------------------------------

/// Returns the next node: a split's position or, if negative, -1 minus a leaf's position.
fn child_of(split: usize, x: &Cells) -> i32 {
    let value = x[SPLIT_INPUTS[split] as usize];
    if value.is_nan() {
        return MISSING_CHILDREN[split];
    }
    let (first, last) = (STARTS[split] as usize, STARTS[split + 1] as usize - 1);
    CHILDREN[first + CUTS[first..last].partition_point(|&cut| cut < value)]
}

/// Returns the numbers of the leaf at a position.
fn values_at(at: usize) -> [f64; LEAF_WIDTH] {
    let start = LEAF_ROWS[at] as usize * LEAF_WIDTH;
    std::array::from_fn(|i| LEAF_VALUES[start + i])
}

fn refusal(column: &'static str) -> Error {
    let problem = "the value is missing, or was not seen in training";
    Error { column, problem }
}

type Scores = [f64; N_SCORES];

/// Turns scores into probabilities. For the scores 0 and s, it is the logistic function.
fn softmax(scores: Scores) -> Scores {
    let highest = scores[first_highest(scores)];
    let powers = scores.map(|score| (score - highest).exp());
    let total: f64 = powers.iter().sum();
    powers.map(|power| power / total)
}

/// Weights each label's probability by the cost of missing that label.
fn apply_costs(probabilities: Scores) -> Scores {
    std::array::from_fn(|i| probabilities[i] * COSTS[i])
}

/// Makes the first label that reaches its cut-off win, and those that fall short lose.
fn apply_cutoffs(mut probabilities: Scores) -> Scores {
    for (probability, cutoff) in probabilities.iter_mut().zip(CUTOFFS) {
        if *probability >= cutoff {
            *probability = f64::INFINITY;
            break;
        }
        if !cutoff.is_nan() {
            *probability = -1.0;
        }
    }
    probabilities
}

/// Returns the position of the highest score, and in a tie the first.
fn first_highest(scores: Scores) -> usize {
    let better = |best: usize, i: usize| if scores[i] > scores[best] { i } else { best };
    (0..scores.len()).fold(0, better)
}

/// Returns the position of the highest score, and in a tie the last.
fn last_highest(scores: Scores) -> usize {
    let better = |best: usize, i: usize| if scores[i] >= scores[best] { i } else { best };
    (0..scores.len()).fold(0, better)
}

fn last_score(scores: Scores) -> f64 {
    scores[N_SCORES - 1]
}

fn exp_score(scores: Scores) -> f64 {
    scores[0].exp()
}

fn expm1_score(scores: Scores) -> f64 {
    scores[0].exp_m1()
}

/// Returns NaN for a missing value, which then fails every test.
fn number(value: Option<f64>) -> f64 {
    value.unwrap_or(f64::NAN)
}

fn from_integer(value: Option<i64>) -> f64 {
    value.map_or(f64::NAN, |whole| whole as f64)
}

fn from_bool(value: Option<bool>) -> f64 {
    value.map_or(f64::NAN, |truth| f64::from(u8::from(truth)))
}

fn nan_if_equal(value: f64, means_missing: f64) -> f64 {
    if value == means_missing {
        return f64::NAN;
    }
    value
}

fn nan_if_unseen(code: f64) -> f64 {
    nan_if_equal(code, -1.0)
}

/// Returns a category's code, NaN if it is missing, or -1 if training never saw it.
fn number_code(value: f64, known: &[f64]) -> f64 {
    if value.is_nan() {
        return value;
    }
    let code = known.partition_point(|&category| category < value);
    if known.get(code) == Some(&value) {
        return code as f64;
    }
    -1.0
}

/// The texts that stand for a column's categories, sorted, each with its code.
struct Spellings {
    trims: bool,
    exact: &'static [(&'static str, f64)],
    any_case: &'static [(&'static str, f64)],
}

/// Returns a category's code, NaN if it is missing, or -1 if training never saw it.
fn text_code(cell: Option<&str>, known: &Spellings) -> f64 {
    let mut text = cell.unwrap_or("");
    if known.trims {
        text = text.trim_matches(' ');
    }
    if text.is_empty() {
        return f64::NAN;
    }
    if let Ok(at) = known.exact.binary_search_by(|entry| entry.0.cmp(text)) {
        return known.exact[at].1;
    }
    let lowered = || text.bytes().map(|byte| byte.to_ascii_lowercase());
    let order = |entry: &(&str, f64)| entry.0.bytes().cmp(lowered());
    let found = known.any_case.binary_search_by(order);
    found.map_or(-1.0, |at| known.any_case[at].1)
}

/// Returns a column's value in a record, or `None` if the column is absent.
type Get<'f, 'a> = &'f dyn Fn(&str) -> Option<Value<'a>>;

fn require_tested_columns(get: Get) -> Result<(), Error> {
    match COLUMN_NAMES.iter().find(|column| get(column).is_none()) {
        Some(column) => failure(column, "it is absent; give Value::Missing for a gap"),
        None => Ok(()),
    }
}

fn failure<T>(column: &'static str, problem: &'static str) -> Result<T, Error> {
    Err(Error { column, problem })
}

fn text_in<'a>(get: Get<'_, 'a>, column: &'static str) -> Result<Option<&'a str>, Error> {
    match get(column) {
        None | Some(Value::Missing) => Ok(None),
        Some(Value::Text(text)) => Ok(Some(text)),
        Some(_) => failure(column, "the value is not text"),
    }
}

fn bool_in(get: Get, column: &'static str) -> Result<Option<bool>, Error> {
    match get(column) {
        None | Some(Value::Missing) => Ok(None),
        Some(Value::Bool(truth)) => Ok(Some(truth)),
        Some(_) => failure(column, "the value is not true or false"),
    }
}

fn number_in(get: Get, column: &'static str) -> Result<Option<f64>, Error> {
    match get(column) {
        None | Some(Value::Missing) => Ok(None),
        Some(Value::Number(value)) => Ok(Some(value)),
        Some(_) => failure(column, "the value is not a number"),
    }
}

fn integer_in(get: Get, column: &'static str) -> Result<Option<i64>, Error> {
    match number_in(get, column)?.filter(|value| !value.is_nan()) {
        Some(value) if value.fract() != 0.0 => failure(column, "the number is not whole"),
        whole => Ok(whole.map(|value| value as i64)),
    }
}
