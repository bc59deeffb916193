//! Prints figures with their spread, as Markdown.

use crate::stopwatch::Fallible;

pub fn heading<const N: usize>(title: &str, columns: [&str; N]) {
    println!("\n| {title} | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(N));
}

/// Calls `round` with 0, 1 and so on, and prints the spread of each of its figures.
pub fn row<const N: usize>(name: &str, rounds: u64, round: impl FnMut(u64) -> Fallible<[f64; N]>) -> Fallible {
    let rounds = (0..rounds).map(round).collect::<Fallible<Vec<_>>>()?;
    let cells = (0..N).map(|column| spread(rounds.iter().map(|figures| figures[column]).collect()));
    println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
    Ok(())
}

fn spread(mut figures: Vec<f64>) -> String {
    figures.sort_by(f64::total_cmp);
    let last = figures.len() - 1;
    let median = figures[last / 2].midpoint(figures[figures.len() / 2]);
    // Three digits are more than the rounds agree on.
    let places = (2.0 - median.log10().floor()).clamp(0.0, 4.0) as usize;
    let range = format!(" ({:.places$}–{:.places$})", figures[0], figures[last]);
    format!("{median:.places$}{}", if last == 0 { "" } else { &range })
}
