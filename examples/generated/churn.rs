// Predicts churned (no or yes).
// Compiled by treecc 0.3.0 from model 117c6912.
// One tree with 6 leaves, trained on 2,000 rows.

//! A compiled decision tree model. It keeps no state, so threads may share it.

// A caller need not use every function, and a threshold may happen to look like pi.
#![allow(dead_code, clippy::approx_constant)]

/// Identifies the model that this file was compiled from.
pub const MODEL_ID: &str = "117c6912";

/// The model's columns. `None`, NaN and "" are missing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row<'a> {
    pub contract: Option<&'a str>,
    pub plan: Option<&'a str>,
    pub payment: Option<&'a str>,
    pub region: Option<&'a str>,
    pub tenure_months: Option<f64>,
    pub monthly_fee: Option<f64>,
    pub support_calls: Option<f64>,
    pub satisfaction: Option<f64>,
}

/// The answers, in the order of their probabilities.
pub static LABELS: [&str; 2] = ["no", "yes"];

/// Returns the row's label.
pub fn predict(row: &Row) -> &'static str {
    tree(row).label
}

/// Returns the probability of each of `LABELS`.
pub fn predict_proba(row: &Row) -> [f64; 2] {
    tree(row).values
}

/// Returns the id of the leaf that the row reaches in each tree.
pub fn leaves(row: &Row) -> [u64; 1] {
    [tree(row).id]
}

fn tree(row: &Row) -> Leaf {
    let contract = text_code(row.contract, &KNOWN_CONTRACT);
    if contract == CONTRACT_ONE_YEAR || contract == CONTRACT_TWO_YEARS {
        return leaf(2, "no", [0.914, 0.086]);
    }
    if number(row.satisfaction) <= 3.5 {
        return leaf(3, "yes", [0.17796610169491525, 0.8220338983050848]);
    }
    if number(row.tenure_months) <= 6.5 {
        return leaf(5, "yes", [0.28865979381443296, 0.711340206185567]);
    }
    if number(row.support_calls) > 3.5 {
        return leaf(8, "yes", [0.2191780821917808, 0.7808219178082192]);
    }
    if number(row.monthly_fee) > 70.065 {
        return leaf(10, "no", [0.5878378378378378, 0.41216216216216217]);
    }
    leaf(9, "no", [0.9799426934097422, 0.02005730659025788])
}

#[derive(Clone, Copy)]
struct Leaf {
    id: u64,
    label: &'static str,
    /// Holds the probability of each label.
    values: [f64; LEAF_WIDTH],
}

fn leaf(id: u64, label: &'static str, values: [f64; LEAF_WIDTH]) -> Leaf {
    Leaf { id, label, values }
}

/// One value of a record. A date or a timestamp is a number, as in `Row`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Missing,
    Number(f64),
    Bool(bool),
    Text(&'a str),
}

impl<'a> Row<'a> {
    /// Makes a row from a record. `get` returns a column's value, or `None` if it is absent.
    /// It is an error if a value has the wrong type, or a column that the model tests is absent.
    pub fn from_record(get: impl Fn(&str) -> Option<Value<'a>>) -> Result<Self, Error> {
        require_tested_columns(&get)?;
        Ok(Self {
            contract: text_in(&get, "contract")?,
            plan: text_in(&get, "plan")?,
            payment: text_in(&get, "payment")?,
            region: text_in(&get, "region")?,
            tenure_months: number_in(&get, "tenure_months")?,
            monthly_fee: number_in(&get, "monthly_fee")?,
            support_calls: number_in(&get, "support_calls")?,
            satisfaction: number_in(&get, "satisfaction")?,
        })
    }
}

/// Says which column was refused, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub column: &'static str,
    pub problem: &'static str,
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "column {:?}: {}", self.column, self.problem)
    }
}

impl std::error::Error for Error {}

/// Returns NaN for a missing value, which then fails every test.
fn number(value: Option<f64>) -> f64 {
    value.unwrap_or(f64::NAN)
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

fn number_in(get: Get, column: &'static str) -> Result<Option<f64>, Error> {
    match get(column) {
        None | Some(Value::Missing) => Ok(None),
        Some(Value::Number(value)) => Ok(Some(value)),
        Some(_) => failure(column, "the value is not a number"),
    }
}

const CONTRACT_MONTHLY: f64 = 0.0;
const CONTRACT_ONE_YEAR: f64 = 1.0;
const CONTRACT_TWO_YEARS: f64 = 2.0;

const LEAF_WIDTH: usize = 2;
#[rustfmt::skip]
static COLUMN_NAMES: [&str; 5] = [
    "contract", "tenure_months", "monthly_fee", "support_calls", "satisfaction",
];
#[rustfmt::skip]
static KNOWN_CONTRACT: Spellings = Spellings {
    trims: true,
    exact: &[],
    any_case: &[
        ("monthly", CONTRACT_MONTHLY),
        ("one year", CONTRACT_ONE_YEAR),
        ("two years", CONTRACT_TWO_YEARS),
    ],
};
