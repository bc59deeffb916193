//! Four bits for each order id: half a byte each where ids are dense, and a tree's entry where they are not.

use std::collections::BTreeMap;

const PAGE_BITS: u32 = 12;
const PAGE_IDS: i64 = 1 << PAGE_BITS;
/// A page is made once this many of its ids are in use, so none costs more than 64 bytes.
const PAGE_WORTH: usize = 32;

type Page = [u8; PAGE_IDS as usize / 2];

pub(super) struct OrderTable {
    /// Pages with their numbers, each in the place that the number's low bits give. The length is a power of two.
    at_hand: Vec<Option<(i64, Box<Page>)>>,
    /// Those whose place another has taken.
    set_aside: BTreeMap<i64, Box<Page>>,
    pages: usize,
    loose: BTreeMap<i64, u8>,
}

impl OrderTable {
    pub fn new() -> OrderTable {
        OrderTable { at_hand: vec![None], set_aside: BTreeMap::new(), pages: 0, loose: BTreeMap::new() }
    }

    /// Sets these of the order's bits, and returns the bits that it had.
    #[inline(always)]
    pub fn set(&mut self, order: i64, bits: u8) -> u8 {
        match self.place(order >> PAGE_BITS) {
            Some((number, page)) if *number == order >> PAGE_BITS => set_in(page, order, bits),
            _ => self.search(order, bits),
        }
    }

    /// No order above this has a bit set.
    pub fn ceiling(&self) -> i64 {
        let ends = self.all_pages().map(|(number, _)| number << PAGE_BITS | (PAGE_IDS - 1));
        ends.chain(self.loose.keys().next_back().copied()).max().unwrap_or(i64::MIN)
    }

    /// The orders that have a bit set, at least all those up to `ceiling`.
    pub fn orders(&self, ceiling: i64) -> impl Iterator<Item = (i64, u8)> {
        let pages = self.all_pages().filter(move |(number, _)| number << PAGE_BITS <= ceiling);
        let paged = pages.flat_map(|(number, page)| {
            (0..PAGE_IDS).map(move |low| (number << PAGE_BITS | low, page[slot(low).0] >> slot(low).1 & 0xf))
        });
        paged.filter(|(_, bits)| *bits != 0).chain(self.loose.range(..=ceiling).map(|(order, bits)| (*order, *bits)))
    }

    fn all_pages(&self) -> impl Iterator<Item = (i64, &Page)> {
        let at_hand = self.at_hand.iter().flatten().map(|(number, page)| (number, page));
        at_hand.chain(&self.set_aside).map(|(number, page)| (*number, &**page))
    }

    #[inline(always)]
    fn place(&mut self, number: i64) -> &mut Option<(i64, Box<Page>)> {
        let index = number as usize & (self.at_hand.len() - 1);
        &mut self.at_hand[index]
    }

    fn keep_at_hand(&mut self, number: i64, page: Box<Page>) {
        let displaced = self.place(number).replace((number, page));
        self.set_aside.extend(displaced);
    }

    #[cold]
    #[inline(never)]
    fn search(&mut self, order: i64, bits: u8) -> u8 {
        let number = order >> PAGE_BITS;
        if let Some(mut page) = self.set_aside.remove(&number) {
            let before = set_in(&mut page, order, bits);
            self.keep_at_hand(number, page);
            return before;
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
        self.pages += 1;
        if self.at_hand.len() < self.pages {
            let larger = vec![None; 2 * self.at_hand.len()];
            self.set_aside.extend(std::mem::replace(&mut self.at_hand, larger).into_iter().flatten());
        }
        self.keep_at_hand(number, page);
    }
}

/// An order's byte in its page, and its shift. The halves of a byte belong to ids far apart, so that neighbours do not
/// wait for each other's stores.
#[inline(always)]
fn slot(order: i64) -> (usize, i64) {
    (order as usize % size_of::<Page>(), (order >> (PAGE_BITS - 1) & 1) * 4)
}

#[inline(always)]
fn set_in(page: &mut Page, order: i64, bits: u8) -> u8 {
    let (index, shift) = slot(order);
    let byte = &mut page[index];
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
        assert!(table.pages <= 8 && table.loose.len() < 1200);
    }
}
