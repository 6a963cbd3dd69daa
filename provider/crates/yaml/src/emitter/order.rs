//! go-yaml's order of keys: runs of digits compare as numbers, and letters come after other characters.

use super::Dialect;

/// Puts a mapping's entries in the order in which Helm writes them.
pub fn sort_keys<T>(entries: &mut [T], dialect: Dialect, key: impl Fn(&T) -> &str) {
    let less = |a: &T, b: &T| is_less(key(a), key(b), dialect);
    if entries.is_sorted_by(&less) {
        return;
    }
    // The order is not transitive for some odd keys, on which the standard library's sort may panic.
    let order = merge_sort((0..entries.len()).collect(), &|a, b| less(&entries[a], &entries[b]));
    permute(entries, order);
}

fn merge_sort(mut left: Vec<usize>, less: &impl Fn(usize, usize) -> bool) -> Vec<usize> {
    if left.len() < 2 {
        return left;
    }
    let mut merged = Vec::with_capacity(left.len());
    let mut right = merge_sort(left.split_off(left.len() / 2), less).into_iter().peekable();
    for item in merge_sort(left, less) {
        merged.extend(std::iter::from_fn(|| right.next_if(|&other| less(other, item))));
        merged.push(item);
    }
    merged.extend(right);
    merged
}

/// Moves `entries[order[i]]` to `entries[i]`, one cycle at a time.
fn permute<T>(entries: &mut [T], mut order: Vec<usize>) {
    for start in 0..order.len() {
        let mut current = start;
        loop {
            let source = std::mem::replace(&mut order[current], current);
            if source == start || source == current {
                break;
            }
            entries.swap(current, source);
            current = source;
        }
    }
}

fn is_less(a: &str, b: &str, dialect: Dialect) -> bool {
    let shared = a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count());
    let (prefix, a, b) = (&a[..shared], &a[shared..], &b[shared..]);
    let (Some(first_a), Some(first_b)) = (a.chars().next(), b.chars().next()) else {
        return a.len() < b.len();
    };
    let shared_digits = &prefix[prefix.trim_end_matches(|digit: char| digit.is_ascii_digit()).len()..];
    match (first_a.is_alphabetic(), first_b.is_alphabetic()) {
        (true, true) => first_a < first_b,
        (false, false) => {
            // Zeros count once the number has begun: 105 is greater than 16.
            let has_begun = (first_a == '0' || first_b == '0') && shared_digits.bytes().any(|digit| digit != b'0');
            (leading_number(a, has_begun), first_a) < (leading_number(b, has_begun), first_b)
        }
        (is_letter, _) if dialect == Dialect::Pretty && !shared_digits.is_empty() => is_letter,
        (_, other_is_letter) => other_is_letter,
    }
}

/// The value and the length of the digits that start `text`. The value wraps around as Go's does.
fn leading_number(text: &str, has_begun: bool) -> (i64, usize) {
    text.bytes().take_while(u8::is_ascii_digit).fold((i64::from(has_begun), 0), |(value, length), digit| {
        (value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), length + 1)
    })
}
