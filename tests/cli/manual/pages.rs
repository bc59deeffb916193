//! Every Markdown file of the repository, taken apart.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Default)]
pub struct Page {
    /// From the root.
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// Inline code.
    pub spans: Vec<String>,
    pub links: Vec<String>,
    pub headings: Vec<String>,
}

pub struct Block {
    pub language: String,
    pub text: String,
}

pub fn pages() -> Vec<Page> {
    let mut paths = vec![];
    for top in ["docs", "fixtures", "README.md", "CHANGELOG.md"] {
        paths.extend(files_below(&Path::new(ROOT).join(top), "md"));
    }
    paths.iter().map(|path| Page::read(path)).collect()
}

/// The blocks in one language, each with the name of its page.
pub fn blocks(language: &str) -> Vec<(String, String)> {
    let of_page = |Page { path, blocks, .. }| {
        let fitting = blocks.into_iter().filter(|block: &Block| block.language == language);
        fitting.map(move |block| (path.display().to_string(), block.text))
    };
    let blocks: Vec<_> = pages().into_iter().flat_map(of_page).collect();
    assert!(!blocks.is_empty(), "no block is in {language}");
    blocks
}

pub fn files_below(path: &Path, extension: &str) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else {
        return Vec::from_iter((path.is_file() && path.extension() == Some(extension.as_ref())).then(|| path.into()));
    };
    let mut files: Vec<_> = entries.flat_map(|entry| files_below(&entry.unwrap().path(), extension)).collect();
    files.sort();
    files
}

impl Page {
    fn read(path: &Path) -> Page {
        let mut page = Page { path: path.strip_prefix(ROOT).unwrap().into(), ..Page::default() };
        let (mut text, mut language) = (String::new(), String::new());
        for event in Parser::new_ext(&std::fs::read_to_string(path).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    language = if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { "sh".into() };
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { language: language.clone(), text: text.clone() })
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Text(more) => text += &more,
                Event::Code(code) => {
                    text += &code;
                    page.spans.push(code.to_string());
                }
                _ => {}
            }
        }
        page
    }
}

/// Fails with all the mistakes at once.
#[track_caller]
pub fn assert_none(mistakes: impl IntoIterator<Item = String>) {
    let mistakes = Vec::from_iter(mistakes);
    assert!(mistakes.is_empty(), "\n{}\n", mistakes.join("\n"));
}
