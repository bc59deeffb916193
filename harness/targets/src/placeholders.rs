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
        // Without a locale, a JVM cannot open a path that has an accent in it.
        let needs_locale = !self.0.iter().all(|(_, value)| value.is_ascii()) && !env.contains_key("LANG");
        let locale = needs_locale.then(|| ("LC_CTYPE".into(), "C.UTF-8".into()));
        locale.into_iter().chain(env.iter().map(|(name, value)| (name.clone(), self.fill(value)))).collect()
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

    #[test]
    fn a_folder_with_an_accent_brings_a_locale_unless_the_file_has_one() {
        let locale = |folder: &str, name: &str| {
            let placeholders = Placeholders::new(Path::new(folder), Path::new("/s"), "1").unwrap();
            placeholders.fill_env(&[(name.into(), "own".into())].into()).remove("LC_CTYPE")
        };
        assert_eq!([locale("/é", "A"), locale("/é", "LC_CTYPE")], [Some("C.UTF-8".into()), Some("own".into())]);
        assert_eq!([locale("/e", "A"), locale("/é", "LANG")], [None, None]);
    }
}
