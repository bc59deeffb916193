//! Links and paths lead somewhere.

use std::path::{Path, PathBuf};

use super::pages::{Page, ROOT, assert_none, pages};

/// Inline code that starts with one of these is a path in this repository.
const OUR_FOLDERS: [&str; 7] = ["harness/", "scenarios/", "fixtures/", "tutorial/", "nightly/", ".ci/", "docs/"];

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
}

fn place(path: &Path) -> Option<PathBuf> {
    Path::new(ROOT).join(path).canonicalize().ok()
}

/// The file, if it exists, and the anchor.
fn follow<'l>(page: &Page, link: &'l str) -> (Option<PathBuf>, &'l str) {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    (place(&if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) }), anchor)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (pages, mut broken) = (pages(), vec![]);
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (file, wanted) = follow(page, link);
            let mut headings = pages.iter().filter(|other| place(&other.path) == file).flat_map(|page| &page.headings);
            if file.is_none() || !(wanted.is_empty() || headings.any(|heading| anchor(heading) == wanted)) {
                broken.push(format!("{}: the link to {link} is broken", page.path.display()));
            }
        }
    }
    assert_none(broken);
}

#[test]
fn every_page_of_the_manual_is_linked_to() {
    let pages = pages();
    let linked = pages.iter().flat_map(|page| page.links.iter().map(move |link| follow(page, link).0));
    let linked: Vec<_> = linked.collect();
    let manual = pages.iter().filter(|page| page.path.parent() == Some("docs".as_ref()));
    let orphans = manual.filter(|page| !linked.contains(&place(&page.path)));
    assert_none(orphans.map(|page| format!("{}: no page links to it", page.path.display())));
}

#[test]
fn every_path_that_is_named_exists() {
    let mut missing = vec![];
    for page in pages() {
        for path in page.spans.iter().filter_map(|span| span.split(' ').next()) {
            let is_ours = OUR_FOLDERS.iter().any(|folder| path.starts_with(folder)) && !path.contains(['*', '{']);
            if is_ours && place(path.as_ref()).is_none() {
                missing.push(format!("{}: there is no {path}", page.path.display()));
            }
        }
    }
    assert_none(missing);
}
