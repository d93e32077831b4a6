// Scores lines such as "plan=basic,fee=20.5,calls=".
mod model;

use model::{Row, Value};
use std::collections::HashMap;

fn typed(text: &str) -> Value<'_> {
    match text {
        "" => Value::Missing,
        "true" | "false" => Value::Bool(text == "true"),
        _ => text.parse().map_or(Value::Text(text), Value::Number),
    }
}

fn main() {
    println!("{}", model::MODEL_ID);
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let record: HashMap<_, _> = line.split(',').filter_map(|p| p.split_once('=')).collect();
        match Row::from_record(|column| record.get(column).copied().map(typed)) {
            Ok(row) => println!("{} {}", model::predict(&row), model::predict_proba(&row)[1]),
            Err(error) => println!("error: {error}"),
        }
    }
}
