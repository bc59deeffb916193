//! Four bits for each order id: half a byte each where ids are dense, and a tree's entry where they are not.

use std::collections::BTreeMap;

const PAGE_BITS: u32 = 12;
const PAGE_IDS: i64 = 1 << PAGE_BITS;
/// A page is made once this many of its ids are in use, so none costs more than 64 bytes.
const PAGE_WORTH: usize = 32;
/// No page has this number.
const NO_PAGE: i64 = i64::MIN;

type Page = [u8; PAGE_IDS as usize / 2];

pub(super) struct OrderTable {
    pages: Vec<Box<Page>>,
    /// Each page's number, and its index in `pages`.
    directory: BTreeMap<i64, usize>,
    /// The directory's latest answers, by the low bits of the number. Its length is a power of two.
    shortcuts: Vec<(i64, usize)>,
    loose: BTreeMap<i64, u8>,
}

impl OrderTable {
    pub fn new() -> OrderTable {
        OrderTable { pages: vec![], directory: BTreeMap::new(), shortcuts: vec![(NO_PAGE, 0)], loose: BTreeMap::new() }
    }

    /// Sets these of the order's bits, and returns the bits that it had.
    #[inline(always)]
    pub fn set(&mut self, order: i64, bits: u8) -> u8 {
        let (number, index) = self.shortcuts[self.shortcut(order >> PAGE_BITS)];
        if number == order >> PAGE_BITS {
            set_in(&mut self.pages[index], order, bits)
        } else {
            self.search(order, bits)
        }
    }

    #[inline(always)]
    fn shortcut(&self, number: i64) -> usize {
        number as usize & (self.shortcuts.len() - 1)
    }

    #[inline(never)]
    fn search(&mut self, order: i64, bits: u8) -> u8 {
        let number = order >> PAGE_BITS;
        if let Some(&index) = self.directory.get(&number) {
            let shortcut = self.shortcut(number);
            self.shortcuts[shortcut] = (number, index);
            return set_in(&mut self.pages[index], order, bits);
        }
        if bits == 0 {
            return self.loose.get(&order).copied().unwrap_or(0);
        }
        let kept = self.loose.entry(order).or_default();
        let before = std::mem::replace(kept, *kept | bits);
        // Counting a page's ids is dear, so only every eighth new order does.
        if before == 0 && self.loose.len().is_multiple_of(8) {
            self.gather(number);
        }
        before
    }

    fn gather(&mut self, number: i64) {
        let ids = number << PAGE_BITS..=number << PAGE_BITS | (PAGE_IDS - 1);
        if self.loose.range(ids.clone()).nth(PAGE_WORTH - 1).is_none() {
            return;
        }
        let mut page = Box::new([0; _]);
        for (order, bits) in self.loose.range(ids).map(|(order, bits)| (*order, *bits)).collect::<Vec<_>>() {
            set_in(&mut page, order, bits);
            self.loose.remove(&order);
        }
        self.directory.insert(number, self.pages.len());
        self.pages.push(page);
        if self.shortcuts.len() < 2 * self.pages.len() {
            self.shortcuts = vec![(NO_PAGE, 0); 2 * self.shortcuts.len()];
        }
    }
}

/// The halves of a byte belong to ids far apart, so that neighbours do not wait for each other's stores.
#[inline(always)]
fn set_in(page: &mut Page, order: i64, bits: u8) -> u8 {
    let (byte, shift) = (&mut page[order as usize % size_of::<Page>()], (order >> (PAGE_BITS - 1) & 1) * 4);
    let before = *byte >> shift & 0xf;
    *byte |= bits << shift;
    before
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_remembers_as_a_map_does_and_pages_only_dense_ids() {
        let (mut table, mut map) = (OrderTable::new(), BTreeMap::<i64, u8>::new());
        for step in 0..60_000_i64 {
            let scattered = (step % 999).wrapping_mul(0x1e37_79b9_7f4a_7c15);
            let order = [step / 4, step / 9, -step / 5, scattered, i64::MAX - step % 7, i64::MIN][step as usize % 6];
            let (bits, kept) = (1 << (step / 7 % 4), map.entry(order).or_default());
            assert_eq!(table.set(order, bits), *kept, "order {order}");
            *kept |= bits;
        }
        assert!(table.pages.len() <= 8 && table.loose.len() < 1200);
    }
}
