//! The hashed args of a job with selected paths (UK-9, UK-10).

use std::collections::BTreeMap;

use super::encode::begin_member;
use super::json::{BadArgs, DEEPEST_ARGS, Reader};
use crate::unique_keys::Path;

/// The paths as a tree, so that one pass over the args serves them all.
#[derive(Default)]
struct Branch<'a> {
    /// The place in UK-10's order of the path that ends here.
    place: Option<usize>,
    value: Option<&'a str>,
    /// The earliest place of a path that has found its value here or below.
    first_found: Option<usize>,
    below: BTreeMap<&'a str, Branch<'a>>,
}

pub(super) fn write(out: &mut String, args: &str, paths: &[Path]) -> Result<(), BadArgs> {
    let mut paths: Vec<_> = paths.iter().filter(|path| (1..=DEEPEST_ARGS).contains(&path.len())).collect();
    // Where the joined texts are equal, the lists first differ where one has a shorter name, which is a boundary.
    paths.sort_by_cached_key(|path| (path.join("."), *path));
    let mut root = Branch::default();
    for (place, path) in paths.into_iter().enumerate() {
        path.iter().fold(&mut root, |branch, name| branch.below.entry(name).or_default()).place.get_or_insert(place);
    }
    Reader::whole(args, |reader| root.read(reader))?;
    if root.first_found.is_some() {
        root.write(out);
    }
    Ok(())
}

impl<'a> Branch<'a> {
    fn read(&mut self, reader: &mut Reader<'a>) -> Result<(), BadArgs> {
        if self.place.is_some() {
            self.value.get_or_insert(reader.value()?);
            self.first_found = self.place;
            return Ok(());
        }
        if reader.peek() != Some(b'{') {
            return reader.skip();
        }
        reader.object(|reader, name| {
            let Some(branch) = self.below.get_mut(&*name.decoded()) else { return reader.skip() };
            branch.read(reader)?;
            self.first_found = self.first_found.into_iter().chain(branch.first_found).min();
            Ok(())
        })
    }

    fn write(&self, out: &mut String) {
        if let Some(value) = self.value {
            return out.push_str(value);
        }
        let mut found: Vec<_> = self.below.iter().filter(|(_, branch)| branch.first_found.is_some()).collect();
        found.sort_by_key(|(_, branch)| branch.first_found);
        out.push('{');
        for (name, branch) in found {
            begin_member(out, name);
            branch.write(out);
        }
        out.push('}');
    }
}
