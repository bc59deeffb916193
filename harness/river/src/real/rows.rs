//! Rows, keys and errors as the model reads them.

use std::sync::Arc;

use lockstride_engine::rpc;
use lockstride_models::unique_keys::{
    Failure, FailureKind, Inserted, Key, KeyAnswer, Mask, Moment, Row, TOKEN_MEMBER, Token,
};
use serde_json::{Value, json};
use smol_str::{SmolStr, format_smolstr};

use super::protocol::{JobObject, KeyResult, METHOD_NOT_FOUND, UNSUPPORTED};

/// Some clients store this to tell their own row from a duplicate, and hide it in their answers.
const NONCE_MEMBER: &str = "river:unique_nonce";
const LONGEST_MESSAGE: usize = 240;

pub fn token_tag(token: Token) -> SmolStr {
    format_smolstr!("{TOKEN_MEMBER}-{token}")
}

fn key(hex: Option<String>) -> Result<Option<Key>, String> {
    hex.map(|hex| Key::from_hex(&hex).ok_or_else(|| format!("the key {hex:.80} is not in hex"))).transpose()
}

impl JobObject {
    pub fn into_row(mut self) -> Result<Row, String> {
        self.metadata.remove(NONCE_MEMBER);
        let in_metadata = self.metadata.get(TOKEN_MEMBER).and_then(|token| token.as_u64()?.try_into().ok());
        let in_tag = |tag: &SmolStr| tag.strip_prefix(TOKEN_MEMBER)?.strip_prefix('-')?.parse().ok();
        // Args that no `Value` can hold are compared as PostgreSQL writes them.
        let parsed = |text: String| serde_json::from_str::<Value>(&text).map_or(text, |args| args.to_string());
        let others = [
            ("args", self.args_json.map(parsed).or(self.args.map(|args| args.to_string()))),
            ("attempt", self.attempt.map(|attempt| attempt.to_string())),
            ("created_at", self.created_at.map(|at| at.instant.to_string())),
            ("finalized_at", self.finalized_at.map(|at| at.instant.to_string())),
            ("max_attempts", self.max_attempts.map(|most| most.to_string())),
            ("metadata", Some(json!(self.metadata).to_string())),
            ("tags", Some(json!(self.tags).to_string())),
        ];
        Ok(Row {
            id: self.id,
            token: in_metadata.or_else(|| self.tags.iter().find_map(in_tag)),
            kind: self.kind,
            queue: self.queue,
            state: self.state,
            priority: self.priority,
            scheduled_at: Moment::utc(self.scheduled_at.instant),
            key: key(self.unique_key)?,
            mask: self.unique_states.map(Mask::from_iter),
            conflict: self.metadata.get("unique_key_conflict").and_then(Value::as_str).map(Into::into),
            others: Arc::new(others.into_iter().filter_map(|(column, text)| Some((column.into(), text?))).collect()),
        })
    }

    pub fn into_inserted(self, duplicate: Option<bool>) -> Result<Inserted, String> {
        Ok(Inserted { duplicate: duplicate.or(self.unique_skipped_as_duplicate), row: self.into_row()? })
    }
}

impl KeyResult {
    pub fn into_answer(self) -> Result<KeyAnswer, String> {
        Ok(KeyAnswer { key: key(self.sha256)?, mask: self.state_mask.map(Mask), preimage: self.preimage })
    }
}

pub fn failure(rpc::Error { code, message }: rpc::Error) -> Failure {
    let unsupported = [UNSUPPORTED, METHOD_NOT_FOUND].contains(&code);
    let sqlstate = message.split_once("SQLSTATE ").and_then(|(_, rest)| rest.get(..5));
    let sqlstate = sqlstate.filter(|code| code.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    Failure {
        kind: if unsupported { FailureKind::Unsupported } else { FailureKind::Error },
        sqlstate: sqlstate.map(Into::into),
        message: repeatable(&message, sqlstate),
    }
}

/// The start of a message, without the long numbers that differ from run to run: ports and process ids.
pub fn repeatable(message: &str, sqlstate: Option<&str>) -> String {
    let line = message.lines().next().unwrap_or_default();
    let line = sqlstate.map_or(line.into(), |code| line.replace(&format!(" (SQLSTATE {code})"), ""));
    let mut text = String::new();
    for piece in line.split_inclusive(|letter: char| !letter.is_ascii_digit()) {
        let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_digit());
        text.extend(if piece.len() - rest.len() > 3 { ["N", rest] } else { ["", piece] });
    }
    text.chars().take(LONGEST_MESSAGE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_keeps_its_sqlstate_and_loses_its_ports() {
        let message = "read 127.0.0.1:41234: row 12 is gone (SQLSTATE 57P01)\nDETAIL: process 4711".into();
        let failure = failure(rpc::Error { code: -32003, message });
        assert_eq!(failure.to_string(), "fails with 57P01: read 127.0.0.1:N: row 12 is gone");
    }
}
