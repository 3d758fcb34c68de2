//! Which of several things a failure needs.

use anyhow::Result;

/// The items that have to stay. `fails_with` says whether the failure shows with just the given ones, as it does with
/// all. It is asked about none first, and then about halves wherever that loses the failure.
pub fn among<T: Clone>(items: &[T], mut fails_with: impl FnMut(&[T]) -> Result<bool>) -> Result<Vec<T>> {
    let (mut needed, mut groups) = (Vec::new(), vec![(0, items.len())]);
    while let Some((start, end)) = groups.pop().filter(|(start, end)| start < end) {
        if fails_with(&[&needed, &items[end..]].concat())? {
            continue;
        }
        match start.midpoint(end) {
            middle if middle == start => needed.push(items[start].clone()),
            middle => groups.extend([(middle, end), (start, middle)]),
        }
    }
    Ok(needed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_needed_stays() {
        let items: Vec<_> = (0..9).collect();
        assert_eq!(super::among(&items, |kept| Ok(kept.contains(&2) && kept.contains(&8))).unwrap(), [2, 8]);
    }
}
