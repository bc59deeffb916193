//! `{dir}`, `{shared}` and `{version}` in a target file's commands.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use crate::BuildError;
use crate::error::cannot;

pub(crate) struct Placeholders<'a>([(&'static str, &'a str); 3]);

impl<'a> Placeholders<'a> {
    pub fn new(folder: &'a Path, shared: &'a Path, version: &'a str) -> Result<Self, BuildError> {
        let text =
            |path: &'a Path| path.to_str().ok_or_else(|| cannot("use", path)(io::Error::other("it is not UTF-8")));
        Ok(Placeholders([("{dir}", text(folder)?), ("{shared}", text(shared)?), ("{version}", version)]))
    }

    /// Leaves other braces alone, and does not look inside what it has put in.
    pub fn fill(&self, mut text: &str) -> String {
        let mut filled = String::new();
        while let Some(brace) = text.find('{') {
            let (name, value) = self.0.iter().find(|(name, _)| text[brace..].starts_with(name)).unwrap_or(&("{", "{"));
            filled.extend([&text[..brace], value]);
            text = &text[brace + name.len()..];
        }
        filled + text
    }

    pub fn fill_all(&self, words: &[String]) -> Vec<String> {
        words.iter().map(|word| self.fill(word)).collect()
    }

    pub fn fill_env(&self, env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        env.iter().map(|(name, value)| (name.clone(), self.fill(value))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_each_placeholder_once() {
        let placeholders = Placeholders::new(Path::new("/é/{version}"), Path::new("/s"), "1").unwrap();
        assert_eq!(placeholders.fill("{{dir}}:{shared}@{version} {home} {"), "{/é/{version}}:/s@1 {home} {");
    }
}
