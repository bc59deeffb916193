//! The plain types that histories, scenario files and adapters share.

mod general;
mod notes;
mod rocketmq;
mod unique_keys;

use serde::de::DeserializeOwned;
use serde_json::Value;

fn read<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

fn refusal<T: DeserializeOwned>(json: Value) -> String {
    serde_json::from_value::<T>(json).err().expect("it was accepted").to_string()
}
